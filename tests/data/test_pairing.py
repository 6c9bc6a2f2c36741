import tempfile
from pathlib import Path

import pytest
from hypothesis import given
from hypothesis import strategies as st

from lliediff.data.pairing import pair_folders
from lliediff.errors import UserError


def pair(root, dark, references):
    for side, names in (("a", dark), ("b", references)):
        (root / side).mkdir()
        for name in names:
            (root / side / name).touch()
    return {sample.dark.name: sample.reference.name for sample in pair_folders(root / "a", root / "b")}


@pytest.mark.parametrize(
    "expected",
    [
        {"1.webp": "1.JPG", "10.png": "10.png", "2.png": "2.bmp"},
        {"low00690.png": "normal00690.png", "low00691.png": "normal00691.png"},
        {"00690.png": "normal00690.png"},
        {"1_fake_B.png": "1.png", "11_fake_B.png": "11.png"},
        {"out_low0690_x2.png": "normal0690.png", "out_low0691_x2.png": "normal0691.png"},
        {"a.png": "a_retouched.png"},
        {"Hall_low.png": "hall_GT.png", "lowry_low.png": "Lowry_GT.png"},
        {"low_1.png": "high-001.png", "low_10.png": "high-010.png", "low_100.png": "high-100.png"},
        {"caf\u00e9 (1).png": "cafe\u0301 (1).png"},
        {"low1.png": "low1.png", "high1.png": "high1.png", "01.png": "01.png", "1.png": "1.png"},
    ],
)
def test_names_that_belong_together_are_paired(tmp_path, expected):
    strays = [".DS_Store", "._1.png", "Thumbs.db", "notes.txt"]
    assert pair(tmp_path, [*expected, *strays], expected.values()) == expected


@pytest.mark.parametrize(
    ("dark", "references", "message"),
    [
        (["1.png", "2.png"], ["1.png", "3.png"], "no reference for 2.png; no photo for the reference 3.png"),
        (["1.png"], ["1.png", "2.png"], "no photo for the reference 2.png"),
        (["1.png", "1.jpg"], ["1.png"], "1.jpg, 1.png in .* share a name"),
        (["low1.png", "dark1.png"], ["normal1.png"], "ambiguous: dark1.png, low1.png"),
        (["lower.png"], ["higher.png"], "no reference for lower.png"),
        (["day_1.png", "day_2.png"], ["night_1.png", "night_2.png"], "no reference for day_1.png"),
        (["1_out.png", "2_out.png"], ["1.png", "3.png"], "can't pair"),
        ([], ["1.png"], "holds no photos"),
    ],
)
def test_doubtful_pairs_are_refused_with_the_reason(tmp_path, dark, references, message):
    with pytest.raises(UserError, match=message):
        pair(tmp_path, dark, references)


@given(
    st.sets(st.integers(0, 2000), min_size=1, max_size=12),
    st.sampled_from(["{}", "{:05}", "low{:05}", "{}_LOW", "input_{}"]),
    st.sampled_from(["{}", "{:04}", "normal{:05}", "{}-gt", "High {}"]),
)
def test_numbers_pair_whatever_order_the_names_sort_in(numbers, dark, reference):
    expected = {dark.format(n) + ".png": reference.format(n) + ".jpg" for n in numbers}
    with tempfile.TemporaryDirectory() as folder:
        assert pair(Path(folder), expected, expected.values()) == expected
