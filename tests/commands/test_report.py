import csv
import io
import json
import shutil

import numpy as np
import pytest
from PIL import Image

from lliediff.commands.report import main
from lliediff.errors import UserError
from lliediff.files import write_json
from lliediff.media.photos import write_rgb
from lliediff.metrics.results import build_results

ODD_STEM, ODD_RUN = "<!--<script>'\"& 夜", "=<img src=x onerror=alert(1)>"
PSNR = {"best": 30.0, ODD_STEM: 20.0, "worst": 10.0}
CHROMIUM_FLAGS = ["--disable-gpu", "--disable-quic", "--disable-background-networking", "--disable-component-update"]


def make_run(folder, gain=0.0, colour=(0, 255, 0), fingerprint="abc", references=None, **provenance):
    """Inputs are red and references blue, so that a screenshot tells the panes apart."""
    for name, rgb in {"input": (255, 0, 0), "reference": (0, 0, 255), **{f"images/{s}": colour for s in PSNR}}.items():
        write_rgb(folder / f"{name}.png", np.full((40, 60, 3), rgb, np.uint8))
    images = {stem: {"psnr": value + gain, "niqe": value} for stem, value in PSNR.items()}
    sources = {stem: {"input": "input.png", "reference": str(folder / "reference.png")} for stem in PSNR}
    data = {"fingerprint": fingerprint, "references": references}
    results = build_results(images, {}, data=data, sources=sources, **provenance)
    write_json(folder / "metrics.json", results)
    (folder / "config.yaml").write_text(f"model: {{shared_setting: 1, gain: {gain}}}")
    (folder / "curves.csv").write_text("step,train/total,val/psnr\n1,0.5,\n2,nan,12\n3,0.25,14\n4")
    return folder


def report(tmp_path, *arguments):
    assert main([*map(str, arguments), "-o", str(tmp_path / "r.html")]) == 0
    return (tmp_path / "r.html").read_text(encoding="utf-8")


def rows(path):
    return list(csv.DictReader(io.StringIO(path.read_text(encoding="utf-8-sig"))))


def test_compares_the_runs_of_a_sweep(tmp_path):
    make_run(tmp_path / "sweep/a/seed0")
    make_run(tmp_path / "sweep/b/seed0", 0.5, exposure="reference", overlap={"identical": [], "same_scene": ["best"]})
    page = report(tmp_path, tmp_path / "sweep")
    scores = [(row["Run"], row["PSNR ↑"]) for row in rows(tmp_path / "r-scores.csv")]
    assert scores == [("a/seed0", "20.0"), ("b/seed0 (reference exposure)", "20.5")]
    (difference,) = rows(tmp_path / "r-differences.csv")
    assert [difference[f"PSNR ↑{end}"] for end in ("", " low", " high")] == ["0.5"] * 3
    assert "<b>20.50</b>" in page
    assert "b/seed0: 1 of the 3 test images show a scene" in page
    assert "model.gain" in page
    assert "shared_setting" not in page
    assert page.count("<polyline") == 4
    assert page.count("data:image/jpeg") == 3  # copies are embedded once


def test_runs_on_other_data_are_neither_paired_nor_ranked(tmp_path):
    page = report(tmp_path, make_run(tmp_path / "a"), make_run(tmp_path / "b", 1.0, fingerprint="other"))
    assert "not scored on the same images" in page
    assert "Paired differences" not in page
    assert "<b>21.00</b>" not in page


@pytest.mark.parametrize(("references", "paired"), [("same", True), ("other", False)])
def test_a_scored_folder_meets_an_evaluation_through_their_references(tmp_path, references, paired):
    scored = make_run(tmp_path / "b", fingerprint=references, references=references, scored_folder="outputs")
    assert ("Paired differences" in report(tmp_path, make_run(tmp_path / "a", references="same"), scored)) == paired


def test_gallery_keeps_the_worst(tmp_path):
    page = report(tmp_path, make_run(tmp_path / "a"), "--images", 1)
    content = json.loads(page.partition('id="gallery-data">')[2].partition("</script>")[0])
    assert [image["stem"] for image in content["runs"][0]["images"]] == ["worst"]


def test_incomplete_runs_still_give_a_report(tmp_path):
    shutil.rmtree(make_run(tmp_path / "moved") / "images")
    (make_run(tmp_path / "training") / "metrics.json").unlink()
    write_json(tmp_path / "other.json", {"images": {"worst": {"psnr": 12}}, "data": "LOL"})
    page = report(tmp_path, tmp_path / "moved", tmp_path / "training", tmp_path / "other.json")
    assert "No test scores for training" in page
    assert "pictures could not be read" in page
    assert rows(tmp_path / "r-differences.csv")[0]["PSNR ↑"] == "2.0"
    assert "Training loss" in report(tmp_path, tmp_path / "training")


def test_bad_input_is_named(tmp_path):
    with pytest.raises(UserError, match=r"holds no metrics\.json"):
        report(tmp_path, tmp_path)
    with pytest.raises(UserError, match="absent does not exist"):
        report(tmp_path, tmp_path / "absent")
    run = make_run(tmp_path / "a")
    with pytest.raises(UserError, match=r"ends in \.html"):
        main([str(run), "-o", str(run / "metrics.json")])
    (run / "config.yaml").write_text("a: [")
    with pytest.raises(UserError, match=r"config\.yaml is not valid YAML"):
        report(tmp_path, run)


@pytest.mark.slow
def test_in_a_browser(tmp_path):
    chromium = shutil.which("chromium") or shutil.which("chromium-browser") or shutil.which("google-chrome")
    if chromium is None:
        pytest.skip("needs Chromium on PATH")
    from playwright.sync_api import sync_playwright

    report(tmp_path, make_run(tmp_path / "runs/green"), make_run(tmp_path / "runs" / ODD_RUN, 1.0, (255, 255, 0)))
    shutil.rmtree(tmp_path / "runs")  # the page must stand alone
    with sync_playwright() as playwright:
        page = playwright.chromium.launch(executable_path=chromium, args=CHROMIUM_FLAGS).new_page()
        page.set_default_timeout(120_000)
        problems = []
        for event in ("pageerror", "console", "dialog", "requestfailed"):
            page.on(event, lambda problem: problems.append(problem))
        page.goto((tmp_path / "r.html").as_uri())
        stage = page.locator("#stage")

        def colours():
            """What shows at a tenth, a half and nine tenths of the stage's width."""
            shot = Image.open(io.BytesIO(stage.screenshot())).convert("RGB")
            pixels = [shot.getpixel((int(share * shot.width), shot.height * 3 // 4)) for share in (0.1, 0.5, 0.9)]
            return ["".join(name for name, value in zip("rgb", pixel, strict=True) if value > 128) for pixel in pixels]

        def drag(start, end):
            box = stage.bounding_box()
            page.mouse.move(box["x"] + start * box["width"], box["y"] + box["height"] / 2)
            page.mouse.down()
            page.mouse.move(box["x"] + end * box["width"], box["y"] + box["height"] / 2)
            page.mouse.up()

        def middle_picture():
            """Its left edge and width, in stage widths."""
            picture, box = page.locator(".pane img").nth(1).bounding_box(), stage.bounding_box()
            return pytest.approx([(picture["x"] - box["x"]) / box["width"], picture["width"] / box["width"]], abs=0.01)

        assert page.locator("#thumbnails span").all_text_contents() == ["worst", ODD_STEM, "best"]
        assert page.locator("tbody td:first-child").nth(1).text_content() == ODD_RUN
        assert colours() == ["r", "g", "b"]
        drag(0.25, 0.6)
        assert colours() == ["r", "r", "b"]
        drag(0.6, 0.02)
        page.select_option("#run", label=ODD_RUN)
        page.select_option("#right", label="green")
        assert colours() == ["rg", "rg", "g"]
        page.click("#zoom-in")
        assert middle_picture() == [-0.5, 2]
        drag(0.4, 0.6)
        assert middle_picture() == [-0.3, 2]
        page.click("#zoom-in")
        page.keyboard.press("ArrowRight")
        assert (page.text_content("#stem"), middle_picture()) == (ODD_STEM, [0, 1])
        page.select_option("#order", label="NIQE")
        assert page.text_content("#stem") == "best"  # whose NIQE is the highest
        assert problems == []
