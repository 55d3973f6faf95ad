"""Long runs of plain numbers. As JSON arrays they parse exactly, and faster than CSV parsers do."""

import struct
from collections.abc import Callable
from importlib.util import find_spec
from typing import Any

import msgspec

_decode = msgspec.json.Decoder(list[float]).decode
_WORTH_AN_IMPORT = 1_000_000
"""Values read before simdjson, which is twice as fast but slow to import, takes over."""


def _simd_parser() -> Callable[[str], bytes]:
    import simdjson

    parser: Any = simdjson.Parser()
    return lambda text: bytes(parser.parse(text).as_buffer(of_type="d"))


class Runs:
    """Packs runs of `count` numbers as float64."""

    def __init__(self, count: int) -> None:
        self.pack = struct.Struct(f"{count}d").pack
        self._count, self._runs = count, 0
        self._simd: Callable[[str], bytes] | None = None

    def parse(self, text: str) -> bytes | None:
        """Return comma-separated numbers packed, or None unless they are `count` finite ones."""
        self._runs += 1
        # simdjson has no build for the newest Pythons, so it is not always installed.
        if self._runs == _WORTH_AN_IMPORT // self._count + 1 and find_spec("simdjson"):
            self._simd = _simd_parser()
        try:
            if self._simd and "[" not in text:
                packed = self._simd(f"[{text}]")
                return packed if len(packed) == 8 * self._count else None
            return self.pack(*_decode(f"[{text}]"))
        except (msgspec.DecodeError, struct.error, ValueError, TypeError, RuntimeError):
            return None
