import csv
import html
import io
from xml.etree import ElementTree

import pytest
from hypothesis import given
from hypothesis import strategies as st
from markdown_it import MarkdownIt

from lliediff.reports.tables import Number, Table
from lliediff.reports.terminal import print_table

NAMES = st.text(r"ab_*`[]()<>|&~$#\!=;é夜", min_size=1, max_size=12)


def test_numbers_in_each_format():
    rows = [["a", Number(1.23456, 2, (1.0, 1.5), bold=True)], ["b", None], ["c", Number(-0.001, 2, signed=True)]]
    table = Table("T", ["Run", "PSNR ↑"], rows)
    assert "| a | **1.23** [1.00, 1.50] |\n| b | – |\n| c | +0.00 |" in table.to_markdown()
    assert r"$\mathbf{1.23}$\\{\scriptsize $[1.00, 1.50]$}" in table.to_latex()
    assert table.to_latex().isascii()
    assert list(csv.reader(io.StringIO(table.to_csv()))) == [
        ["Run", "PSNR ↑", "PSNR ↑ low", "PSNR ↑ high"],
        ["a", "1.23456", "1.0", "1.5"],
        ["b", "", "", ""],
        ["c", "-0.001", "", ""],
    ]


@given(NAMES)
def test_names_stay_text_in_html_and_markdown(name):
    table = Table(name, ["Run", "x"], [[name, "y"]])
    assert [cell.text for cell in ElementTree.fromstring(table.to_html()).iter("td")] == [name, "y"]
    rendered = MarkdownIt("commonmark").enable(["table", "strikethrough"]).render(table.to_markdown())
    assert f"<td>{html.escape(name)}</td>\n<td>y</td>" in rendered


@pytest.mark.parametrize("name", ["=1+1", "+1", "-1", "@SUM(A1)", "\t=1", "\r=1"])
def test_names_are_no_formulas(name):
    assert list(csv.reader(io.StringIO(Table("", ["Run"], [[name]]).to_csv())))[1][0].startswith("'")


def test_names_are_no_latex():
    escaped = r"{[}1{]} a\_b \& 5\% \$\#\textbackslash{}input\{x\}\textasciitilde{}\textasciicircum{} z \\"
    assert escaped in Table("", ["Run"], [["[1] a_b & 5% $#\\input{x}~^\nz"]]).to_latex()


def test_odd_names_can_be_written_and_printed(tmp_path, capsys):
    table = Table("[/red]", ["Run"], [["[bold]caf\udce9\x1b"]])
    assert [path.name for path in table.write(tmp_path / "v1.2")] == ["v1.2.md", "v1.2.csv", "v1.2.tex"]
    print_table(table)
    assert "[bold]caf\ufffd" in capsys.readouterr().out
