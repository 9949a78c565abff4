"""One self-contained page: chapters of titled sections of tables and figures, for any task."""

import base64
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import jinja2

from data_pipeline.io.files import atomic_write
from w2b_tf.viz.table_formats import Table, plain


@dataclass(frozen=True)
class Picture:
    """It is shown as an image, in which a browser runs and fetches nothing."""

    caption: str
    content: bytes
    media_type: str = "image/svg+xml"
    wide: bool = False  # Whether it has a row to itself.

    @property
    def address(self) -> str:
        return f"data:{self.media_type};base64,{base64.b64encode(self.content).decode()}"


@dataclass(frozen=True)
class Animation:
    caption: str
    script: str  # A file of this folder. It fills the figure that it stands in.
    data: Any  # As JSON, in that figure's first script.


@dataclass(frozen=True)
class Section:
    title: str
    text: str = ""
    pictures: Sequence[Picture] = ()
    tables: Sequence[Table] = ()
    animation: Animation | None = None


@dataclass(frozen=True)
class Chapter:
    title: str
    sections: Sequence[Section]
    caveats: Sequence[str] = ()  # Repeated in each of its sections.


def write_page(path: Path, title: str, chapters: Sequence[Chapter]) -> None:
    environment = jinja2.Environment(
        loader=jinja2.FileSystemLoader(Path(__file__).parent),
        autoescape=True,
        undefined=jinja2.StrictUndefined,
        trim_blocks=True,
        lstrip_blocks=True,
        finalize=lambda value: plain(value) if type(value) is str else value,
    )
    page = environment.get_template("page.html").render(title=title, chapters=chapters)
    with atomic_write(path) as draft:
        draft.write_text(page, encoding="utf-8")
