"""TI's packets written out in hexadecimal, as serial terminals and `xxd` save them."""

import re
from collections.abc import Iterator
from pathlib import Path

from data_pipeline.captures.ti_stream import MAGIC

MARK = re.compile(rb"(?:[\s,;:|\"'-]|0[xX]|\\x){0,8}".join(b"%02x" % byte for byte in MAGIC))
_HEAD_BYTES = 1 << 16
# A time or an offset before the bytes, and the same bytes as characters after them.
_MARGINS = re.compile(
    r"^\s*(?:\[[^\]]*:[^\]]*\]|[\d/T -]*\d\d:\d\d:\d\d[.,]\d+|[\da-f]{4,}(?::|(?=  \w\w )))|  \|.*",
    re.IGNORECASE,
)
_XXD = re.compile(r"[\da-f]{8}: ((?:[\da-f]{2,4} )+) .*", re.IGNORECASE)
_BYTES = re.compile(r"(?:[\da-f]{2})+", re.IGNORECASE)


def is_hex(path: Path) -> bool:
    with path.open("rb") as file:
        head = file.read(_HEAD_BYTES)
    return MAGIC not in head and bool(MARK.search(head))


def chunks(path: Path) -> Iterator[bytes]:
    with path.open(encoding="utf-8-sig", errors="replace") as file:
        while lines := file.readlines(_HEAD_BYTES):
            yield b"".join(map(decode, lines))


def decode(line: str) -> bytes:
    """Other words are dropped. One that passes for bytes spoils a packet's length, which shows."""
    line = dump[1] if (dump := _XXD.match(line)) else _MARGINS.sub("", line)
    words = re.split(r"""0[xX]|\\x|[\s,;:|"'\[\]-]""", line)
    return bytes.fromhex("".join(filter(_BYTES.fullmatch, words)))
