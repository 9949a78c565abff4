"""Names come from other people's files. Wherever they are written, they stay text."""

import re
import unicodedata


def plain(text: str) -> str:
    """On one line, and with nothing that steers a terminal or turns the text round."""
    unseen = ("Cc", "Cf", "Cs", "Cn", "Zl", "Zp")
    return "".join(" " if unicodedata.category(c) in unseen else c for c in text)


def spreadsheet_text(name: str) -> str:
    """What a spreadsheet would take for a formula gets an apostrophe before it."""
    # Where the separator is a semicolon, one starts a new cell.
    return re.sub(r"(^|;)(?=[\s\"]*[=+\-@])", r"\1'", plain(name))
