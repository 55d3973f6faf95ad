"""Method files: a curve's choices and acceptance rules as TOML that a person can edit."""

import re
import tomllib
from pathlib import Path
from typing import Any

import msgspec

from calibrant.errors import DataError, listing
from calibrant.inputs import note_input
from calibrant.io.output import PathLike, whole_file
from calibrant.tasks.curve.method import Method, explained

VERSION = 2
"""Format 2 adds the shapes, `table` and the analytes' units to format 1."""
_NAMED_RULES = "changes to named rules"
_FORMAT_1 = {
    _NAMED_RULES: {"reject_first": "worst"},
    "shape": "line-or-quadratic",
    "hook": "fit",
    "standard_errors": "none",
}
"""What a file of format 1 leaves unsaid."""
MOST_BYTES = 1_000_000
MOST_KEY_PARTS = 16
"""The parser's memory grows as the square of the parts of a key such as a.b.c."""
_LONG_KEY = re.compile(
    rf"""(?:\.[ \t]*(?:[\w-]+|"(?:[^"\\\n]|\\.)*"|'[^'\n]*')[ \t]*){{{MOST_KEY_PARTS}}}"""
)
RULE_SETS = {path.stem: path for path in sorted(Path(__file__).parent.glob("rule_sets/*.toml"))}
_DEFAULT = Method()


def _settings(path: Path) -> dict[str, Any]:
    note_input(path)
    try:
        with path.open("rb") as file:
            content = file.read(MOST_BYTES + 1)
        if len(content) > MOST_BYTES:
            raise ValueError(f"it is larger than {MOST_BYTES // 10**6} MB")
        if _LONG_KEY.search(text := content.decode("utf-8-sig")):
            raise ValueError(f"a key has more than {MOST_KEY_PARTS} parts")
        settings = tomllib.loads(text)
    except OSError as error:
        raise DataError(f"Cannot read {path}: {error.strerror}. Check the path.") from error
    except UnicodeError as error:
        raise DataError(
            f"{path} is not a method file in TOML, which is text in UTF-8. Check that it is the "
            "right file, and save it as UTF-8."
        ) from error
    except (ValueError, RecursionError) as error:
        raise DataError(f"{path} is not a method file in TOML: {error}. Correct it.") from error
    version = settings.pop("format_version", None)
    if isinstance(version, int) and version > VERSION:
        raise DataError(
            f"{path} is a method for a newer Calibrant (format {version}; this one reads up to "
            f"{VERSION}). Upgrade Calibrant."
        )
    if version not in range(1, VERSION + 1):
        raise DataError(f"{path} is not a method file. Begin it with: format_version = {VERSION}")
    return _FORMAT_1 | settings if version == 1 else settings


def _rule_set(name: str) -> dict[str, Any]:
    if name.lower() not in RULE_SETS:
        raise DataError(
            f"There is no rule set '{name}'. Use one of {listing(RULE_SETS)}, or write the rules "
            "in a method file."
        )
    return _settings(RULE_SETS[name.lower()])


def load_method(path: PathLike | None = None, rules: str | None = None) -> Method:
    """Return a file's method, laid over the rule set that it or `rules` names."""
    if not (path or rules):
        return _DEFAULT
    settings = _settings(Path(path)) if path else {}
    first = settings.pop(_NAMED_RULES, {})
    name = rules or settings.get("rules")
    if isinstance(name, str):
        rule_set = _rule_set(name)
        settings = rule_set | settings | {"rules": rule_set["rules"] | (first if not rules else {})}
    try:
        return msgspec.convert(settings, Method)
    except msgspec.ValidationError as error:
        raise DataError(f"{path}: {explained(error)}. Correct the method file.") from error


def stated(settings: Any) -> Any:
    """Return a method as plain data, without what is not set: TOML has no null."""
    if isinstance(settings, msgspec.Struct):
        settings = msgspec.to_builtins(settings)
    if not isinstance(settings, dict):
        return settings
    return {name: stated(value) for name, value in settings.items() if value not in (None, {}, [])}


def save_method(method: Method, path: PathLike) -> None:
    """Write every setting, so that a later change of defaults cannot alter the method."""
    with whole_file(path) as scratch:
        scratch.write_bytes(msgspec.toml.encode({"format_version": VERSION} | stated(method)))


def schema() -> dict[str, Any]:
    """Return the JSON Schema of a method file's content."""
    document = msgspec.json.schema(Method)
    root = document["$defs"]["Method"]
    root["properties"]["format_version"] = {"enum": list(range(1, VERSION + 1))}
    root["properties"]["rules"]["anyOf"].append({"enum": list(RULE_SETS)})
    root["required"] = ["format_version"]
    return {"$schema": "https://json-schema.org/draft/2020-12/schema", **document}
