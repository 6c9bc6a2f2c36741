"""The shell of a self-contained HTML page."""

from collections.abc import Iterable
from importlib.resources import files

from lliediff import __version__
from lliediff.reports.tables import escape

# The page can load nothing from outside itself.
POLICY = "default-src 'none'; img-src data:; style-src 'unsafe-inline'; script-src 'unsafe-inline'"


def page(title: str, sections: Iterable[str], subtitle: str = "") -> str:
    """`sections` are HTML, as `Table.to_html` and `figures` give it; the title and subtitle are text."""
    body = "\n".join(sections)
    return f"""<!doctype html>
<html lang="en"><head><meta charset="utf-8">
<meta name="viewport" content="width=device-width, initial-scale=1">
<meta http-equiv="Content-Security-Policy" content="{POLICY}">
<title>{escape(title)}</title><link rel="icon" href="data:,">
<style>{asset("page.css")}</style></head>
<body><header><h1>{escape(title)}</h1><p>{escape(subtitle)}</p></header>
<main>{body}</main>
<footer>Written by lliediff {__version__}</footer></body></html>
"""


def figures(title: str, plots: Iterable[str]) -> str:
    """A section that lays out the results of `plots.plot` in a grid; nothing if all are empty."""
    grid = "".join(plots)
    return f'<section><h2>{escape(title)}</h2><div class="plots">{grid}</div></section>' if grid else ""


def asset(name: str) -> str:
    return files("lliediff.reports").joinpath("assets", name).read_text(encoding="utf-8")
