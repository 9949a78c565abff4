"""Tables as text, Markdown, LaTeX and CSV. Whatever a name holds, it stays text in each."""

import csv
import io
import re
import unicodedata
from collections.abc import Container, Iterable, Sequence
from dataclasses import dataclass
from itertools import zip_longest
from typing import Literal, NamedTuple

from w2b_tf.inference.outputs.text import plain, spreadsheet_text


class Cell(NamedTuple):
    """A figure. A plain string in a table is a name."""

    text: str
    mark: Literal["", "best", "second"] = ""


@dataclass(frozen=True)
class Table:
    title: str
    columns: Sequence[str]
    rows: Sequence[Sequence[str | Cell]]
    notes: Sequence[str] = ()
    caveats: Sequence[str] = ()  # They go wherever the table goes.

    @property
    def numeric(self) -> list[bool]:
        return [any(isinstance(c, Cell) for c in column) for column in zip(*self.rows, strict=True)]


# An underscore inside a word is not emphasis. Bare addresses would become links.
_MARKDOWN = re.compile(r"[\\`*\[\]<>|&~$#@]|(?<![^\W_])_|_(?![^\W_])|:(?=//)|(?<=www)\.")


def markdown(tables: Iterable[Table]) -> str:
    def text(words: str) -> str:
        return _MARKDOWN.sub(r"\\\g<0>", plain(words).strip())

    def line(cells: Iterable[str | Cell]) -> str:
        marks = {"": "{}", "best": "**{}**", "second": "*{}*"}
        figures = (cell if isinstance(cell, Cell) else Cell(cell) for cell in cells)
        return "".join(f"| {marks[c.mark].format(text(c.text))} " for c in figures) + "|"

    parts = []
    for table in tables:
        rule = "".join("| ---: " if numeric else "| --- " for numeric in table.numeric) + "|"
        parts += [
            f"### {text(table.title)}",
            *(f"> {text(caveat)}" for caveat in table.caveats),
            "\n".join([line(table.columns), rule, *map(line, table.rows)]),
            " ".join(map(text, table.notes)),
        ]
    return "\n\n".join(filter(None, parts)) + "\n"


_LATEX = {
    **{c: f"\\{c}" for c in "#$%&_{}"},
    **{c: f"{{{c}}}" for c in "[]*-`'"},  # Or they join what precedes them, such as a line's end.
    "\\": r"\textbackslash{}",
    "^": r"\textasciicircum{}",
    "~": r"\textasciitilde{}",
    "<": r"\textless{}",
    ">": r"\textgreater{}",
    "|": r"\textbar{}",
    '"': r"\texttt{\char34}",
    "±": r"$\pm$",
    "²": r"$^2$",
    "\N{MULTIPLICATION SIGN}": r"$\times$",
    "\N{MINUS SIGN}": "$-$",
    "\N{EN DASH}": "--",
    "ß": r"\ss{}",
}
# Combining accents, as Unicode splits them from their letters.
_ACCENTS = dict(zip("\u0300\u0301\u0302\u0303\u0308\u030a\u030c\u0327", "`'^~\"rvc", strict=True))


def latex(tables: Iterable[Table]) -> str:
    """ASCII, for any engine. It needs the packages booktabs and graphicx."""

    def text(cell: str | Cell) -> str:
        if isinstance(cell, str):
            return _latex_text(cell)
        marks = {"": "%s", "best": r"\textbf{%s}", "second": r"\underline{%s}"}
        return marks[cell.mark] % _latex_text(cell.text.replace("-", "\N{MINUS SIGN}"))

    def line(cells: Iterable[str | Cell]) -> str:
        return " & ".join(map(text, cells)) + r" \\"

    lines = [r"% Needs \usepackage{booktabs,graphicx}."]
    for table in tables:
        caption = " ".join([f"{table.title}.", *table.caveats, *table.notes])
        lines += [
            r"\begin{table}[htbp]",
            r"\centering",
            rf"\caption{{{_latex_text(caption)}}}\smallskip",
            r"\resizebox{\ifdim\width>\linewidth\linewidth\else\width\fi}{!}{%",
            rf"\begin{{tabular}}{{{''.join('lr'[numeric] for numeric in table.numeric)}}}",
            *(r"\toprule", line(table.columns), r"\midrule", *map(line, table.rows)),
            *(r"\bottomrule", r"\end{tabular}}", r"\end{table}", ""),
        ]
    return "\n".join(lines)


def _latex_text(text: str) -> str:
    def letter(c: str) -> str:
        base, *accents = list(unicodedata.normalize("NFD", c))
        if base.isascii() and len(accents) == 1 and accents[0] in _ACCENTS and base.isalpha():
            return f"\\{_ACCENTS[accents[0]]}{{{base}}}"
        # pdfLaTeX stops at a character that its fonts lack.
        return _LATEX.get(c, c if c.isascii() else f"(U+{ord(c):04X})")

    written = "".join(map(letter, unicodedata.normalize("NFC", plain(text))))
    return re.sub(r"(?<!\{-\})\{-\}(?=\w)", "-", written)  # A lone hyphen needs no guard.


def spreadsheet(rows: Iterable[Sequence[str | float | None]]) -> str:
    """CSV."""

    def field(value: str | float | None) -> str | float | None:
        return spreadsheet_text(value) if isinstance(value, str) else value

    text = io.StringIO()
    csv.writer(text, lineterminator="\n").writerows(map(field, row) for row in rows)
    return text.getvalue()


def aligned(rows: Sequence[Sequence[str]], names: Container[int] = (0,)) -> list[str]:
    """Lines for a terminal. The columns of `names` are flush left, and figures flush right."""
    cells = [[plain(cell) for cell in row] for row in rows]
    widths = [max(map(len, column)) for column in zip_longest(*cells, fillvalue="")]
    return [
        "  ".join(f"{c:{'><'[i in names]}{widths[i]}}" for i, c in enumerate(row)).rstrip()
        for row in cells
    ]
