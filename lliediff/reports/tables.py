"""One table type, written as Markdown, CSV, LaTeX and HTML. Strings stay plain text in all four."""

import csv
import html
import io
import re
import unicodedata
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

from lliediff.files import write_text

ABSENT = "–"
_LATEX_STACK = r"\begin{tabular}[t]{@{}r@{}}%s\\{\scriptsize $%s$}\end{tabular}"
_LATEX = {
    **{character: "\\" + character for character in "&%$#_{}"},
    **{"\\": r"\textbackslash{}", "~": r"\textasciitilde{}", "^": r"\textasciicircum{}", "|": r"\textbar{}"},
    **{"<": r"\textless{}", ">": r"\textgreater{}", "[": "{[}", "]": "{]}", "*": "{*}", "`": r"\textasciigrave{}"},
    **{"↑": r"$\uparrow$", "↓": r"$\downarrow$", "±": r"$\pm$", "×": r"$\times$", "Δ": r"$\Delta$", "σ": r"$\sigma$"},
    **{"≈": r"$\approx$", "≤": r"$\leq$", "≥": r"$\geq$", "−": "$-$", "–": "--", "→": r"$\rightarrow$"},
}


@dataclass(frozen=True)
class Number:
    value: float
    digits: int = 2
    interval: tuple[float, float] | None = None
    signed: bool = False
    bold: bool = False

    def show(self, value: float) -> str:
        return f"{value:{'+' if self.signed else ''}z.{self.digits}f}"

    @property
    def text(self) -> str:
        return self.show(self.value)

    @property
    def interval_text(self) -> str:
        return f"[{self.show(self.interval[0])}, {self.show(self.interval[1])}]" if self.interval else ""


Cell = str | Number | None


@dataclass(frozen=True)
class Table:
    title: str
    header: Sequence[str]
    rows: Sequence[Sequence[Cell]]
    notes: Sequence[str] = ()

    def to_markdown(self) -> str:
        def show(cell: Cell) -> str:
            if not isinstance(cell, Number):
                return _markdown(cell)
            return f"{f'**{cell.text}**' if cell.bold else cell.text} {cell.interval_text}".strip()

        rule = ["---:" if numeric else "---" for numeric in self.numeric_columns()]
        lines = [list(map(show, self.header)), rule, *(list(map(show, row)) for row in self.rows)]
        grid = "\n".join(f"| {' | '.join(line)} |" for line in lines)
        return "\n\n".join([f"## {_markdown(self.title)}", grid, *map(_markdown, self.notes)]) + "\n"

    def to_csv(self) -> str:
        """Numbers keep their full precision, and intervals take two columns of their own."""
        spread = [any(isinstance(cell, Number) and cell.interval for cell in column) for column in self._columns()]
        text = io.StringIO()
        # Quoted, since a spreadsheet that splits at semicolons would otherwise find a formula inside a name.
        writer = csv.writer(text, lineterminator="\n", quoting=csv.QUOTE_NONNUMERIC)
        writer.writerow(
            _csv(name + end)
            for name, wide in zip(self.header, spread, strict=True)
            for end in (("", " low", " high") if wide else ("",))
        )
        for row in self.rows:
            fields: list[object] = []
            for cell, wide in zip(row, spread, strict=True):
                fields.append(cell.value if isinstance(cell, Number) else _csv(cell or ""))
                if wide:
                    fields += cell.interval if isinstance(cell, Number) and cell.interval else ("", "")
            writer.writerow(fields)
        return text.getvalue()

    def to_latex(self) -> str:
        """A floating table that needs booktabs and graphicx. It shrinks if it is wider than the line."""

        def show(cell: Cell) -> str:
            if not isinstance(cell, Number):
                return _latex(cell)
            value = rf"$\mathbf{{{cell.text}}}$" if cell.bold else f"${cell.text}$"
            return _LATEX_STACK % (value, cell.interval_text) if cell.interval else value

        header, *rows = (" & ".join(map(show, row)) + r" \\" for row in (self.header, *self.rows))
        columns = "".join("r" if numeric else "l" for numeric in self.numeric_columns())
        lines = [r"\begin{table}", r"\centering", rf"\caption{{{_latex(self.title)}}}"]
        lines += [r"\resizebox{\ifdim\width>\linewidth\linewidth\else\width\fi}{!}{%"]
        lines += [rf"\begin{{tabular}}{{{columns}}}", r"\toprule", header, r"\midrule", *rows, r"\bottomrule"]
        lines += [r"\end{tabular}}", *(rf"\par{{\footnotesize {_latex(note)}}}" for note in self.notes), r"\end{table}"]
        return "\n".join(lines) + "\n"

    def to_html(self, folded: bool = False) -> str:
        """A section of a page; if folded, it opens on a click."""

        def show(cell: Cell) -> str:
            if not isinstance(cell, Number):
                return escape(ABSENT if cell is None else cell)
            value = f"<b>{cell.text}</b>" if cell.bold else cell.text
            return f"{value} <small>{cell.interval_text}</small>" if cell.interval else value

        kinds = [' class="number"' if numeric else "" for numeric in self.numeric_columns()]

        def line(tag: str, row: Sequence[Cell]) -> str:
            cells = (f"<{tag}{kind}>{show(cell)}</{tag}>" for cell, kind in zip(row, kinds, strict=True))
            return f"<tr>{''.join(cells)}</tr>"

        body = "\n".join(line("td", row) for row in self.rows)
        notes = "".join(f'<p class="note">{escape(note)}</p>' for note in self.notes)
        title = f"<h2>{escape(self.title)}</h2>"
        head = line("th", self.header)
        grid = f'<div class="card scroll"><table><thead>{head}</thead><tbody>{body}</tbody></table></div>'
        if folded:
            return f"<details><summary>{title}</summary>{grid}{notes}</details>"
        return f"<section>{title}{grid}{notes}</section>"

    def write(self, stem: Path) -> list[Path]:
        """Write STEM.md, STEM.csv and STEM.tex, and return their paths."""
        # Without the byte-order mark, Excel garbles names that are not ASCII.
        table = self.to_csv()
        texts = {".md": self.to_markdown(), ".csv": table if table.isascii() else "\ufeff" + table}
        paths = []
        for suffix, text in {**texts, ".tex": self.to_latex()}.items():
            paths.append(stem.with_name(stem.name + suffix))
            write_text(paths[-1], text)
        return paths

    def numeric_columns(self) -> list[bool]:
        return [any(isinstance(cell, Number) for cell in column) for column in self._columns()]

    def _columns(self) -> list[list[Cell]]:
        return [[row[index] for row in self.rows] for index in range(len(self.header))]


def one_line(text: str) -> str:
    """Line breaks and other control characters become spaces; a file name's undecodable bytes become U+FFFD."""
    return re.sub(r"[\x00-\x1f\x7f-\x9f\u2028\u2029]", " ", re.sub(r"[\ud800-\udfff]", "\ufffd", text))


def escape(text: str) -> str:
    """Text made safe for an HTML or SVG element or a quoted attribute."""
    return html.escape(one_line(text))


def _markdown(text: str | None) -> str:
    # An underscore inside a word marks nothing, so no_fmt stays readable in the source.
    special = r"[\\`*\[\]<>|&~$#]|(?<![^\W_])_|_(?![^\W_])"
    return ABSENT if text is None else re.sub(special, r"\\\g<0>", one_line(text))


def _csv(text: str) -> str:
    text = one_line(text)
    return "'" + text if text.lstrip().startswith(("=", "+", "-", "@")) else text  # or a spreadsheet would run it


def _latex(text: str | None) -> str:
    composed = unicodedata.normalize("NFC", one_line(ABSENT if text is None else text))  # macOS splits off accents
    return "".join(_LATEX.get(character, character) for character in composed)
