import pytest

from lliediff.data import layouts
from lliediff.data.layouts import find_dataset
from lliediff.errors import UserError


def touch(root, *patterns, numbers=(1, 2)):
    for pattern in patterns:
        for number in numbers:
            path = root / pattern.format(number)
            path.parent.mkdir(parents=True, exist_ok=True)
            path.touch()


def lay_out(root, train, test, dark="low/{}.png", reference="high/{}.png"):
    touch(root / train, dark, reference, numbers=(1, 2, 3))
    touch(root / test, dark, reference, numbers=(8, 9))


@pytest.mark.parametrize(
    ("name", "train", "test", "dark", "reference"),
    [
        ("lol_v1", "our485", "eval15", "low/{}.png", "high/{}.png"),
        ("lol_v1", "LOLdataset/our485", "LOLdataset/eval15", "low/{}.png", "high/{}.png"),
        ("lol_v1", "archive (1)/lol_dataset/OUR485", "archive (1)/lol_dataset/Eval15", "LOW/{}.PNG", "High/{}.png"),
        ("lol_v1", "Train", "Test", "input/{}.png", "target/{}.png"),
        ("lol_v1", "train", "val", "low/{}.png", "high/{}.png"),
        ("lol_v2_real", "v2/Real_captured/Train", "v2/Real_captured/Test", "Low/low0{}.png", "Normal/normal0{}.png"),
        ("lol_v2_real", "Train", "Test", "Input/0{}.png", "GT/0{}.png"),
        ("lol_v2_synthetic", "Synthetic/Train", "Synthetic/Test", "Low/r0{}t.png", "Normal/r0{}t.png"),
        ("paired", "mine/train", "mine/test", "dark/{}.tif", "reference/{}.jpg"),
    ],
)
def test_layouts_work_as_they_lie(tmp_path, name, train, test, dark, reference):
    lay_out(tmp_path, train, test, dark, reference)
    lay_out(tmp_path / "__MACOSX", train, test, "low/._{}.png", "high/._{}.png")
    touch(tmp_path / train, ".DS_Store", ".ipynb_checkpoints/{}.png")
    dataset = find_dataset(name, tmp_path)
    for samples, folder, numbers in ((dataset.train, train, (1, 2, 3)), (dataset.test, test, (8, 9))):
        expected = [(tmp_path / folder / dark.format(n), tmp_path / folder / reference.format(n)) for n in numbers]
        assert [(sample.dark, sample.reference) for sample in samples] == expected


def test_each_benchmark_is_picked_from_a_folder_of_several(tmp_path):
    homes = {"lol_v1": "LOLv1", "lol_v2_real": "LOL-v2/Real_captured", "lol_v2_synthetic": "LOL-v2/Synthetic"}
    for home in homes.values():
        lay_out(tmp_path / home, "Train", "Test")
    for name, home in homes.items():
        assert find_dataset(name, tmp_path).test[0].dark == tmp_path / home / "Test/low/8.png"
    with pytest.raises(UserError, match="several paired data sets"):
        find_dataset("paired", tmp_path)
    with pytest.raises(UserError, match="named like lol_v2_synthetic, not lol_v2_real"):
        find_dataset("lol_v2_real", tmp_path / homes["lol_v2_synthetic"])


def test_a_count_is_noted_only_where_it_is_not_official(tmp_path):
    touch(tmp_path / "our485", "low/{}.png", "high/{}.png")
    touch(tmp_path / "eval15", "low/{}.png", "high/{}.png", numbers=range(15))
    assert find_dataset("lol_v1", tmp_path).notes == ["2 training pairs, where the official LOL-v1 has 485"]


def test_a_test_folder_alone_is_never_trained_on_as_a_benchmark(tmp_path):
    touch(tmp_path / "eval15", "low/{}.png", "high/{}.png")
    for root in (tmp_path, tmp_path / "eval15"):
        dataset = find_dataset("lol_v1", root)
        assert (len(dataset.train), len(dataset.test)) == (0, 2)


def test_a_folder_with_no_split_is_all_training(tmp_path):
    touch(tmp_path, "low/{}.png", "high/{}.png")
    dataset = find_dataset("paired", tmp_path)
    assert (len(dataset.train), dataset.test, dataset.notes) == (2, [], [])


def test_splits_may_lie_inside_the_sides(tmp_path):
    touch(tmp_path, "low/train/{}.png", "high/train/{}.png", "low/test/t{}.png", "high/test/t{}.png")
    assert [sample.stem for sample in find_dataset("paired", tmp_path).test] == ["t1", "t2"]


def test_a_validation_folder_beside_a_test_folder_is_reported(tmp_path):
    lay_out(tmp_path, "train", "test")
    touch(tmp_path / "val", "low/{}.png", "high/{}.png")
    dataset = find_dataset("paired", tmp_path)
    assert [sample.stem for sample in dataset.test] == ["8", "9"]
    assert "val/low is not used" in dataset.notes[0]


def test_unpaired_photos_are_found_under_an_extra_folder(tmp_path):
    touch(tmp_path / "LIME", "night ({}).JPG", "{}.bmp", "._{}.bmp")
    dataset = find_dataset("unpaired", tmp_path)
    assert [sample.stem for sample in dataset.test] == ["1", "2", "night (1)", "night (2)"]
    assert dataset.notes == ["4 photos, where LIME usually has 10"]


@pytest.mark.parametrize(
    ("name", "files", "message"),
    [
        ("lol_v1", [], "no paired photos in .*: expected"),
        ("paired", ["train/low/{}.png"], "holds low but not the other half"),
        ("paired", ["low/{}.png", "input/{}.png", "high/{}.png"], "both input and low"),
        ("unpaired", ["DICM/{}.png", "MEF/{}.png"], r"several folders \(DICM, MEF\)"),
        ("unpaired", ["{}.txt"], "holds no photos"),
        ("lol_v3", [], "unknown data set"),
    ],
)
def test_errors_say_what_was_expected(tmp_path, name, files, message):
    touch(tmp_path, *files)
    with pytest.raises(UserError, match=message):
        find_dataset(name, tmp_path)


def test_a_huge_tree_is_refused(tmp_path, monkeypatch):
    monkeypatch.setattr(layouts, "MAX_FOLDERS", 5)
    touch(tmp_path, "{}/photo.png", numbers=range(6))
    with pytest.raises(UserError, match="more than 5 folders"):
        find_dataset("paired", tmp_path)
