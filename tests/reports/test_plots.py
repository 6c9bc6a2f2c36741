import math
from xml.etree import ElementTree

from hypothesis import given
from hypothesis import strategies as st

from lliediff.reports.plots import HEIGHT, MOST_POINTS, WIDTH, Series, plot

VALUES = st.floats(width=32)


def drawn(figure):
    (line,) = ElementTree.fromstring(figure).iter("polyline")
    return [tuple(map(float, point.split(","))) for point in line.get("points").split()]


@given(st.lists(st.tuples(VALUES, VALUES), max_size=5), st.booleans())
def test_any_points_stay_inside_the_figure(points, log_x):
    figure = plot("<t>", [Series("<b>", [(1, 1), *points])], "&", log_x=log_x)
    assert all(0 <= x <= WIDTH and 0 <= y <= HEIGHT for x, y in drawn(figure))


def test_points_lie_on_their_ticks():
    figure = plot("", [Series("a", [(1, 0), (10, 5), (1000, 10)])], "", log_x=True)
    across = {text.text: float(text.get("x", 0)) for text in ElementTree.fromstring(figure).iter("text")}
    xs, ys = zip(*drawn(figure), strict=True)
    assert xs == (across["1"], across["10"], across["1k"])
    assert ys[0] - ys[1] == ys[1] - ys[2] > 0


def test_long_curves_are_thinned_and_empty_ones_left_out():
    assert len(drawn(plot("", [Series("a", [(x, x) for x in range(5000)])], ""))) <= MOST_POINTS
    assert plot("", [Series("a", [(0, math.nan)])], "") == ""
