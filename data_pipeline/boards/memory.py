"""What w2b keeps about each board, by its USB serial number, in the user's configuration."""

import os
from pathlib import Path
from urllib.parse import quote

from absl import logging

from data_pipeline.io.files import atomic_write


def path_of(serial_number: str | None, name: str) -> Path | None:
    if not serial_number:
        return None
    home = os.environ.get("XDG_CONFIG_HOME") or os.path.expanduser("~/.config")
    return Path(home, "w2b", "boards", quote(f"{serial_number}-{name}", safe=""))


def recall(path: Path | None) -> str:
    try:
        return path.read_text("utf-8", "replace") if path else ""
    except OSError:
        return ""


def keep(path: Path | None, text: str) -> None:
    if path is None or recall(path) == text:
        return
    try:
        with atomic_write(path) as draft:
            draft.write_text(text, "utf-8")
    except OSError as error:
        logging.info("%s: cannot be written (%s), so it is not remembered.", path, error.strerror)
