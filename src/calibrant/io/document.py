"""Saved models and libraries: one versioned, checksummed JSON document of plain data."""

import base64
import hashlib
import json
from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path
from typing import Any, Generic, TypeVar

import msgspec
import numpy as np

from calibrant.errors import DataError
from calibrant.frozen import Record
from calibrant.inputs import note_input
from calibrant.io.output import PathLike, whole_file

Content = TypeVar("Content", bound=Record)

MOST_BYTES = 2 * 1024**3
MOST_NESTING = 32
MOST_ENTRIES = 5_000_000
_OLD_DOCUMENT = "_old_document"
"""Where content that was read from an older format keeps its document. `replace` drops it."""
_READABLE_SIZE = 64
"""Vectors up to this long are written as plain numbers."""

_ARRAY_SCHEMA = {
    "oneOf": [
        {"type": "array", "items": {"type": "number"}},
        {
            "type": "object",
            "description": "Little-endian float64 in row order",
            "properties": {
                "shape": {"type": "array", "items": {"type": "integer", "minimum": 0}},
                "base64": {"type": "string"},
            },
            "required": ["shape", "base64"],
            "additionalProperties": False,
        },
    ]
}


def _encode_array(value: Any) -> Any:
    if isinstance(value, np.generic):
        return value.item()
    if value.ndim == 1 and value.size <= _READABLE_SIZE:
        return value.tolist()
    packed = base64.b64encode(value.astype("<f8").tobytes()).decode()
    return {"shape": list(value.shape), "base64": packed}


def _decode_array(_: type, value: Any) -> Any:
    if isinstance(value, dict) and value.keys() == {"shape", "base64"}:
        packed = base64.b64decode(value["base64"], validate=True)
        array = np.frombuffer(packed, "<f8").reshape(value["shape"])
    else:
        array = np.array(msgspec.convert(value, list[float]))
    if not np.isfinite(array).all():
        raise ValueError("an array holds a value that is not finite")
    return array


def _checksum(content: Any) -> str:
    # Over a canonical spelling, so that an editor's or git's changes to white space do no harm.
    canonical = json.dumps(content, sort_keys=True, separators=(",", ":"), allow_nan=False)
    return hashlib.sha256(canonical.encode()).hexdigest()


def indented(content: Any) -> str:
    """Return JSON to read by eye. The standard library's own indenting is several times slower."""
    return msgspec.json.format(json.dumps(content), indent=1) + "\n"


def _json_text(path: Path) -> bytes:
    """Return a file's bytes, unless parsing them would take more memory than the limits allow."""
    size = path.stat().st_size
    if size > MOST_BYTES:
        raise ValueError(f"it is larger than {MOST_BYTES >> 30} GB")
    pieces, entries = [], 0
    with path.open("rb") as file:
        while piece := file.read(1 << 22):
            pieces.append(piece)
            entries += sum(map(piece.count, b",[{")) if size > MOST_ENTRIES else 0
            if entries > MOST_ENTRIES:
                raise ValueError(f"it has more than {MOST_ENTRIES:,} entries")
            if len(pieces) == 2 and (not size or b"{" not in pieces[0][:1000]):
                raise ValueError("it does not start with a brace")
    return b"".join(pieces)


def _nests_deeper(value: Any, allowed: int) -> bool:
    if not isinstance(value, dict | list):
        return False
    children = value.values() if isinstance(value, dict) else value
    return allowed == 0 or any(_nests_deeper(child, allowed - 1) for child in children)


@dataclass(frozen=True)
class Format(Generic[Content]):
    """A kind of saved file. Floats in `content` must be finite: use None for "no value".

    Every earlier version is read into the same records, whose new fields have defaults that give
    the old behaviour. Unless it is changed, such content keeps its own document and checksum.
    """

    noun: str
    version: int
    content: type[Content]

    @property
    def name(self) -> str:
        return f"calibrant-{self.noun}"

    def _document(self, content: Content) -> dict[str, Any]:
        if old := vars(content).get(_OLD_DOCUMENT):
            return dict(old)
        # Read back first, so that what is saved will load, and 5 and 5.0 get one spelling.
        fields = msgspec.to_builtins(content, enc_hook=_encode_array)
        checked = msgspec.convert(fields, self.content, dec_hook=_decode_array)
        fields = msgspec.to_builtins(checked, enc_hook=_encode_array)
        return {"format": self.name, "format_version": self.version, **fields}

    def checksum(self, content: Content) -> str:
        return _checksum(self._document(content))

    def save(self, content: Content, path: PathLike) -> None:
        document = self._document(content)
        document["checksum"] = _checksum(document)
        with whole_file(path) as scratch:
            scratch.write_text(indented(document), encoding="utf-8")

    def load(self, path: PathLike) -> Content:
        """Return the file's content, or refuse a foreign, newer or damaged file by name."""
        document = self._parse(Path(path))
        name = document.get("format") if isinstance(document, dict) else None
        if name != self.name:
            ours = isinstance(name, str) and name.startswith("calibrant-") and len(name) < 30
            other = f" (it is a {name} file)" if ours else ""
            raise DataError(
                f"{path} is not a Calibrant {self.noun} file{other}. "
                f"Give the {self.noun}.json that Calibrant wrote."
            )
        version = document.get("format_version")
        if isinstance(version, int) and version > self.version:
            raise DataError(
                f"{path} was saved by a newer Calibrant (format {version}; this one reads up to "
                f"{self.version}). Upgrade Calibrant."
            )
        try:
            if document.pop("checksum", None) != _checksum(document):
                raise ValueError("its content does not match its checksum")
            if version not in range(1, self.version + 1):
                raise ValueError("its format version is not known")
            fields = {k: v for k, v in document.items() if k not in ("format", "format_version")}
            content = msgspec.convert(fields, self.content, dec_hook=_decode_array)
        except (msgspec.ValidationError, ValueError) as error:
            raise self.damaged(path, str(error)) from error
        if version != self.version:
            vars(content)[_OLD_DOCUMENT] = document
        return content

    def load_checked(self, path: PathLike, reproduces: Callable[[Content], bool]) -> Content:
        """Return the file's content if it `reproduces` what it recorded for its check spectrum."""
        content = self.load(path)
        try:
            with np.errstate(all="ignore"):
                agrees = reproduces(content)
        except (ArithmeticError, AssertionError, IndexError, ValueError) as error:
            raise self.damaged(path, "its parts do not fit together") from error
        if not agrees:
            raise self.damaged(path, "its check spectrum does not give the recorded values")
        return content

    def damaged(self, path: PathLike, cause: str) -> DataError:
        return DataError(
            f"{path} is damaged or is not a Calibrant {self.noun} file: {cause}. "
            f"Restore it from a copy, or build the {self.noun} again."
        )

    def _parse(self, path: Path) -> Any:
        note_input(path)
        if path.is_dir():
            raise DataError(f"{path} is a folder. Name the file in it: {path / self.noun}.json")
        too_deep = f"it nests more than {MOST_NESTING} levels deep"
        try:
            document = json.loads(_json_text(path))
        except OSError as error:
            raise DataError(f"Cannot read {path}: {error.strerror}. Check the path.") from error
        except RecursionError as error:
            raise self.damaged(path, too_deep) from error
        except ValueError as error:
            raise self.damaged(path, f"it cannot be read as JSON ({error})") from error
        if _nests_deeper(document, MOST_NESTING):
            raise self.damaged(path, too_deep)
        return document

    def schema(self) -> dict[str, Any]:
        """Return the file's JSON Schema, derived from the records' annotations."""
        schema = msgspec.json.schema(self.content, schema_hook=lambda _: dict(_ARRAY_SCHEMA))
        root = schema["$defs"][self.content.__name__]
        envelope = {
            "format": {"const": self.name},
            "format_version": {"enum": list(range(1, self.version + 1))},
            "checksum": {"type": "string"},
        }
        root["properties"].update(envelope)
        root["required"] += list(envelope)
        return {"$schema": "https://json-schema.org/draft/2020-12/schema", **schema}
