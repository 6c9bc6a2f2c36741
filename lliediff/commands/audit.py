"""`lliediff audit`."""

import argparse
import json
from pathlib import Path

from lliediff.errors import UserError


def main(arguments: list[str]) -> int:
    parser = argparse.ArgumentParser(
        prog="lliediff audit",
        description="Find test images that are identical to training images, or show the same scene. "
        "Folders are searched with their subfolders.",
    )
    parser.add_argument("train", type=Path, metavar="TRAIN_DIR", help="or a weights file, which records what it saw")
    parser.add_argument("test", type=Path, metavar="TEST_DIR")
    parser.add_argument("--json", action="store_true", help="print the result as JSON")
    options = parser.parse_args(arguments)

    from lliediff.data.audit import audit, fingerprint_files, name_test_images, photos_under
    from lliediff.reports.tables import one_line

    train, test = options.train.expanduser(), name_test_images(options.test.expanduser())
    if (train / "weights.safetensors").is_file():  # a run folder: its own photos are outputs, not training images
        train /= "weights.safetensors"
    if train.is_file():
        result = audit(test, _recorded_fingerprints(train), None)
    else:
        paths = photos_under(train)
        result = audit(test, fingerprint_files(paths), [path.relative_to(train).as_posix() for path in paths])
    if options.json:
        print(json.dumps(result, indent=2))
        return 0
    identical, same_scene = result["identical"], result["same_scene"]
    width = max(map(len, [*identical, *same_scene]), default=0)
    for relation, stems in (("is identical to", identical), ("shows the scene of", same_scene)):
        for stem in stems:
            print(one_line(f"{stem:<{width}}  {relation} {result['matches'].get(stem, 'a training image')}"))
    print(
        f"{len(identical) + len(same_scene)} of {len(test)} test images stand among the {result['training_files']} "
        f"training files: {len(identical)} identical, {len(same_scene)} the same scene."
    )
    return 0


def _recorded_fingerprints(weights: Path) -> list[str]:
    from lliediff.inference.weights import read_header

    header = read_header(weights)
    if not header or not header["training"].get("fingerprints"):
        raise UserError(f"{weights} doesn't record its training images; name their folder instead")
    return header["training"]["fingerprints"]
