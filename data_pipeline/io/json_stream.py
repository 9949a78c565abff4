"""A JSON object with one list in it that may be too long for memory."""

import json
import re
from collections.abc import Iterator
from typing import Any

LONGEST_VALUE = 64 << 20  # In characters.
_SPACE = re.compile(r"[ \t\n\r]*")
_LOOK_AHEAD = 64  # A number that is cut short is still a number.


def members(texts: Iterator[str], long_list: str) -> Iterator[tuple[str, Any]]:
    """The names and values. If `long_list` names a list, it comes as an iterator, to be used up.

    There are none if the text is JSON but no object. Raises ValueError if it is not JSON.
    """
    text = _Text(texts)
    if text.skips("{"):
        for _ in text.items("}"):
            if not (isinstance(name := text.value(), str) and text.skips(":")):
                raise text.fault("Expecting a name and ':'")
            is_long = name == long_list and text.skips("[")
            yield name, (text.value() for _ in text.items("]")) if is_long else text.value()
    else:
        text.value()
    if text.next_character():
        raise text.fault("Extra data")


class _Text:
    def __init__(self, texts: Iterator[str]) -> None:
        self._texts, self._decode = texts, json.JSONDecoder().raw_decode
        self._held, self._at, self._dropped = "", 0, 0

    def next_character(self) -> str:
        """After any white space. Nothing at the end."""
        while True:
            self._at = space.end() if (space := _SPACE.match(self._held, self._at)) else self._at
            if self._at < len(self._held) or not self._read_on():
                return self._held[self._at : self._at + 1]

    def skips(self, character: str) -> bool:
        found = self.next_character() == character
        self._at += found
        return found

    def items(self, end: str) -> Iterator[None]:
        """Stops before each."""
        if self.skips(end):
            return
        yield
        while self.skips(","):
            yield
        if not self.skips(end):
            raise self.fault(f"Expecting ',' or '{end}'")

    def value(self) -> Any:
        self.next_character()
        while True:
            start = self._at
            try:
                value, end = self._decode(self._held, start)
            except json.JSONDecodeError as error:
                if len(self._held) - start > LONGEST_VALUE or not self._read_on():
                    self._at = error.pos
                    raise self.fault(error.msg) from None
            else:
                if end + _LOOK_AHEAD <= len(self._held) or not self._read_on():
                    self._at = end
                    return value

    def fault(self, what: str) -> ValueError:
        return ValueError(f"{what}: character {self._dropped + self._at + 1:,}")

    def _read_on(self) -> bool:
        """Doubles what is left, so that a long value is not tried too often."""
        parts = [self._held[self._at :]]
        wanted = len(parts[0])
        while wanted >= 0 and (part := next(self._texts, "")):
            parts.append(part)
            wanted -= len(part)
        if parts[1:]:
            self._held, self._dropped, self._at = "".join(parts), self._dropped + self._at, 0
        return bool(parts[1:])
