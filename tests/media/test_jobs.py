import os
from pathlib import Path

import pytest

from lliediff.errors import UserError
from lliediff.files import atomic_path
from lliediff.media.jobs import clear_partials, plan_jobs


@pytest.fixture(autouse=True)
def _work_in_a_fresh_folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


def touch(*names):
    for name in names:
        Path(name).parent.mkdir(parents=True, exist_ok=True)
        Path(name).touch()


def plan(*inputs, out="out", **options):
    jobs = plan_jobs([Path(name) for name in inputs], Path(out), **options)
    return {str(job.source): " ".join(map(str, job.outputs)) for job in jobs}


def test_names_and_folders_are_kept():
    touch("in/a.jpg", "in/a.png", "in/é/a.JPG", "in/clip.MOV", "in/a.txt")
    assert plan("in") == {f"in/{name}": f"out/{name}" for name in ("a.jpg", "a.png", "é/a.JPG", "clip.MOV")}


def test_a_changed_format_collides_with_nothing():
    touch("in/a.dng", "in/a.tif", "in/b.NEF", "in/c.mp4")
    assert list(plan("in").values()) == ["out/a.dng.tif", "out/a.tif", "out/b.tif", "out/c.mp4"]
    assert list(plan("in", suffix=".jpg").values()) == ["out/a.dng.jpg", "out/a.tif.jpg", "out/b.jpg", "out/c.mp4"]


def test_equal_names_are_numbered_whatever_the_order():
    touch("x/a.jpg", "y/A.jpg", "z/A-2.jpg")
    expected = {"x/a.jpg": "out/a.jpg", "y/A.jpg": "out/A-3.jpg", "z/A-2.jpg": "out/A-2.jpg"}
    assert plan(*expected) == plan(*reversed(expected), "x/../x/a.jpg") == expected
    assert plan("x", "y") == {"x/a.jpg": "out/x/a.jpg", "y/A.jpg": "out/y/A.jpg"}


def test_a_comparison_takes_no_result_s_name():
    touch("in/a.jpg", "in/a.compare.jpg")
    assert plan("in", compare=True)["in/a.jpg"] == "out/a.jpg out/a.compare-2.jpg"


def test_results_inside_the_input_folder_are_not_enhanced_again():
    touch("in/a.jpg", "in/out/a.jpg")
    assert plan("in", out="in/out") == {"in/a.jpg": "in/out/a.jpg"}


@pytest.mark.parametrize(
    ("source", "out"),
    [("in", "in"), ("in/a.jpg", "in"), ("in/a.jpg", "in/../in/a.jpg"), ("in", "link"), ("in", "hard")],
)
def test_an_input_is_never_an_output(source, out):
    touch("in/a.jpg", "hard/notes.txt")
    Path("link").symlink_to("in")
    os.link("in/a.jpg", "hard/a.jpg")
    with pytest.raises(UserError, match="would replace the input"):
        plan(source, out=out)


@pytest.mark.parametrize(
    ("inputs", "out", "message"),
    [
        (["missing.jpg"], "out", "missing.jpg doesn't exist"),
        (["empty"], "out", "no photos or videos in empty"),
        (["in"], "one.png", "give a folder"),
        (["in/a.jpg"], "one.mp4", "can't be written as .mp4"),
        (["in/a.jpg"], "one.gif", "can't be written as .gif"),
        (["in"], "empty/notes.txt", "is a file"),
    ],
)
def test_mistakes_are_named(inputs, out, message):
    touch("in/a.jpg", "empty/notes.txt")
    with pytest.raises(UserError, match=message):
        plan(*inputs, out=out)


def test_only_these_jobs_partial_files_are_cleared():
    touch("in/a [1].jpg")
    with (
        pytest.raises(InterruptedError),
        atomic_path(Path("out/a [1].jpg")) as ours,
        atomic_path(Path("out/b.jpg")) as other,
    ):
        touch(ours, other)
        clear_partials(plan_jobs([Path("in")], Path("out")))
        assert list(Path("out").iterdir()) == [other]
        raise InterruptedError
