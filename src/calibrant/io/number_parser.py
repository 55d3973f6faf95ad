"""Long rows of plain numbers. As JSON arrays they parse exactly, and faster than in NumPy."""

import struct
from collections.abc import Callable
from functools import lru_cache
from types import GenericAlias
from typing import Any

import msgspec


@lru_cache(maxsize=8)
def _parser(count: int) -> tuple[Callable[..., Any], Callable[..., bytes]]:
    numbers = GenericAlias(tuple, (float,) * count)
    return msgspec.json.Decoder(numbers).decode, struct.Struct(f"{count}d").pack


def packed_numbers(text: str | bytes, count: int) -> bytes | None:
    """Return comma-separated numbers as float64, or None unless they are `count` finite ones."""
    decode, pack = _parser(count)
    try:
        return pack(*decode(f"[{text}]" if isinstance(text, str) else b"[%b]" % text))
    except (msgspec.DecodeError, UnicodeError):
        return None
