"""TI's packets written out in hexadecimal, as serial terminals and `xxd` save them."""

import re
from collections.abc import Iterator
from contextlib import suppress
from pathlib import Path

from data_pipeline.captures.ti_stream import MAGIC
from data_pipeline.io.text import LONGEST_LINE, text_blocks

MARK = re.compile(rb"(?:[\s,;:|\"'-]|0[xX]|\\x){0,8}".join(b"%02x" % byte for byte in MAGIC))
_HEAD_BYTES = 1 << 16
# A time or an offset before the bytes, and the same bytes as characters after them.
_MARGINS = re.compile(
    r"^\s*(?:\[[^\]]*:[^\]]*\]|[\d/T -]*\d\d:\d\d:\d\d[.,]\d+|[\da-f]{4,}(?::|(?=  \w\w )))|  \|.*",
    re.IGNORECASE,
)
_COLOURS = re.compile(r"\x1b\[[\d;]*m")
_XXD = re.compile(r"[\da-f]{8}: ((?:[\da-f]{2,4} )+) .*", re.IGNORECASE)
_BYTES = re.compile(r"(?:[\da-f]{2})+", re.IGNORECASE)


def is_hex(path: Path) -> bool:
    with path.open("rb") as file:
        head = file.read(_HEAD_BYTES)
    return MAGIC not in head and bool(MARK.search(head))


def chunks(path: Path) -> Iterator[bytes]:
    with path.open(encoding="utf-8-sig", errors="replace") as file:
        rest = ""
        for block in text_blocks(file):
            text, rest = _whole_words(rest + block)
            yield _plain(text) or b"".join(map(decode, text.split("\n")))
        yield decode(rest)


def _whole_words(text: str) -> tuple[str, str]:
    """And what is left over. A file may be one line, or even one word."""
    cut = text.rfind("\n") + 1
    if len(text) - cut >= LONGEST_LINE:
        cut = max(cut, *(text.rfind(mark) + 1 for mark in " \t,;:|-"), text.rfind("\\x"))
        cut += (len(text) - cut) // 2 * 2 if len(text) - cut >= LONGEST_LINE else 0
    return text[:cut], text[cut:]


def _plain(text: str) -> bytes:
    """Nothing unless it is just bytes. Two spaces may follow an offset."""
    with suppress(ValueError):
        return b"" if "  " in text else bytes.fromhex(text)
    return b""


def decode(line: str) -> bytes:
    """Other words are dropped. One that passes for bytes spoils a packet's length, which shows."""
    if data := _plain(line):
        return data
    line = _COLOURS.sub("", line)
    line = dump[1] if (dump := _XXD.match(line)) else _MARGINS.sub("", line)
    words = re.split(r"""0[xX]|\\x|[\s,;:|"'\[\]-]""", line)
    return bytes.fromhex("".join(filter(_BYTES.fullmatch, words)))
