"""Long runs of plain numbers. As JSON arrays they parse exactly, and faster than CSV parsers do."""

import struct
import sys
from collections.abc import Callable
from typing import Any

import msgspec

# simdjson is nearly twice as fast, but has no wheels for later versions.
if sys.version_info < (3, 14):
    from simdjson import Parser

    def _packer(_: struct.Struct) -> Callable[[str], bytes]:
        parser: Any = Parser()
        return lambda text: bytes(parser.parse(text).as_buffer(of_type="d"))
else:

    def _packer(layout: struct.Struct) -> Callable[[str], bytes]:
        decode = msgspec.json.Decoder(list[float]).decode
        return lambda text: layout.pack(*decode(text))


class Runs:
    """Packs runs of `count` numbers as float64."""

    def __init__(self, count: int) -> None:
        layout = struct.Struct(f"{count}d")
        self.pack, self._size, self._packed = layout.pack, layout.size, _packer(layout)

    def parse(self, text: str) -> bytes | None:
        """Return comma-separated numbers packed, or None unless they are `count` finite ones."""
        try:
            packed = b"" if "[" in text else self._packed(f"[{text}]")
        except (msgspec.DecodeError, struct.error, ValueError, TypeError, RuntimeError):
            return None
        return packed if len(packed) == self._size else None
