"""Measure `lliediff enhance` and `lliediff export`.

python experiments/benchmarks/photos.py DARK_DIR [PART ...] [--weights W] [--tiny] [--reference DIR]

DARK_DIR holds dark photos of one size, such as LOL's; larger pictures are mosaics of them.
"""

import argparse
import statistics
import tempfile
import time
from collections.abc import Callable
from functools import partial
from itertools import cycle, islice
from pathlib import Path

import numpy as np
from processes import Cost, measure
from skimage.metrics import peak_signal_noise_ratio as psnr

import lliediff
from lliediff import models
from lliediff.commands.process import tune_process
from lliediff.data.pairing import pair_folders
from lliediff.inference.bands import shrink
from lliediff.inference.reduced import carry_up, reduction
from lliediff.inference.run import run_network
from lliediff.inference.tiles import OVERLAP, default_tile, spans
from lliediff.inference.weights import resolve_weights, save_weights
from lliediff.media.photos import find_photos, read_rgb, write_rgb
from lliediff.metrics.catalog import MetricSet
from lliediff.ops.pixels import to_pixels, to_tensor
from lliediff.reports.tables import Cell, Number, Table

TINY = {"channels": 16, "heads": 2, "lfm_blocks": (0, 0, 1), "hfg_blocks": (0, 0, 1), "ffn_expansion": 1, "states": 4}
COST = ["Seconds", "CPU seconds", "Peak GB"]


def cells(cost: Cost) -> list[Cell]:
    return [Number(value) for value in cost[:3]]


def seconds_of(work: Callable[[], object]) -> float:
    start = time.perf_counter()
    work()
    return time.perf_counter() - start


class Bench:
    def __init__(self, options: argparse.Namespace, folder: Path) -> None:
        self.options, self.folder = options, folder
        self.photos = find_photos(options.dark)
        self.weights = folder / "tiny.safetensors" if options.tiny else resolve_weights(options.weights)
        if options.tiny:
            save_weights(self.weights, models.build("glma", **TINY), {})
        self.enhancer = lliediff.load(self.weights)
        self.first = read_rgb(self.photos[0])
        self.enhancer(self.first)  # compiles and warms up

    def enhance(self, source: Path, *flags: str) -> Cost:
        rest = "-o", self.folder / "out", "--weights", self.weights, "--overwrite", *flags
        return measure("-m", "lliediff", "enhance", source, *rest)

    def mosaic(self, width: int, height: int) -> np.ndarray:
        parts = cycle(map(read_rgb, self.photos[:: max(1, len(self.photos) // 15)]))
        down, across = -(-height // self.first.shape[0]), -(-width // self.first.shape[1])
        return np.vstack([np.hstack(list(islice(parts, across)))[:, :width] for _ in range(down)])[:height]

    def saved(self, name: str, pixels: np.ndarray) -> Path:
        write_rgb(self.folder / name, pixels)
        return self.folder / name

    def network_seconds(self, pixels: np.ndarray) -> float:
        run = partial(run_network, self.enhancer.network, to_tensor(pixels)[None].to(self.enhancer.device))
        return statistics.median(seconds_of(lambda: run().cpu()) for _ in range(5))

    def folders(self) -> Table:
        rows: list[list[Cell]] = []
        for suffix in ".jpg", ".png":
            for index, path in enumerate(islice(cycle(self.photos), 100)):
                last = self.saved(f"in{suffix}/{index}{suffix}", read_rgb(path))
            alone, one, cost = self.network_seconds(self.first), self.enhance(last), self.enhance(last.parent)
            shares = 100 * alone / cost.seconds, 99 * alone / (cost.seconds - one.seconds)
            rows.append([suffix, *cells(cost), *(Number(100 * share, 0) for share in shares)])
        return Table("100 photos", ["", *COST, "% of the network's rate", "The same, less start-up"], rows)

    def large(self) -> Table:
        rows = []
        for megapixels in self.options.megapixels:
            height = round((megapixels * 1e6 / 1.5) ** 0.5)
            source = self.saved("large.jpg", self.mosaic(height * 3 // 2, height))
            whole, fast = self.enhance(source), self.enhance(source, "--fast")
            rows.append([f"{megapixels:g} MP", *cells(whole), Number(whole.seconds / megapixels), *cells(fast)])
        header = ["JPEG", *COST, "Seconds a megapixel", *(f"--fast: {name}" for name in COST)]
        return Table("Large photos, whole process", header, rows)

    def tiles(self) -> Table:
        def count(width: int, height: int, tile: int) -> int:
            return len(spans(width, tile, OVERLAP, 8)) * len(spans(height, tile, OVERLAP, 8))

        wanted = count(6000, 4000, default_tile(self.enhancer.network))
        tile = next(side for side in range(2000, 127, -8) if count(2120, 1416, side) >= wanted)
        dark = self.mosaic(2120, 1416)
        whole, tiled = self.enhancer(dark, tile=2120), self.enhancer(dark, tile=tile)
        row: list[Cell] = [str(wanted), str(count(2120, 1416, tile)), Number(psnr(whole, tiled), 1)]
        return Table("3 MP in tiles against one pass", ["Tiles at 24 MP", "Tiles here", "PSNR"], [row])

    def fast(self) -> Table:
        """Against references, at the reductions that the photos' own size and 12 MP get."""

        def reduced(dark: np.ndarray, factor: int) -> np.ndarray:
            small = shrink(dark, factor)
            return carry_up(dark, small, to_tensor(self.enhancer(to_pixels(small, np.float32))), factor, np.uint8)

        factors = sorted({reduction(*self.first.shape[:2]), reduction(3000, 4000)})
        ways = {"Full size": self.enhancer} | {f"Reduced {n}×": partial(reduced, factor=n) for n in factors}
        metrics = MetricSet(["psnr", "ssim"], paired=True)
        samples = pair_folders(self.options.dark, self.options.reference)
        pairs = [(read_rgb(sample.dark), read_rgb(sample.reference)) for sample in samples if sample.reference]
        rows: list[list[Cell]] = []
        for name, way in ways.items():
            scores = [metrics.score(name, way(dark), reference) for dark, reference in pairs]
            means = [statistics.mean(score[metric] for score in scores) for metric in ("psnr", "ssim")]
            rows.append([name, Number(means[0]), Number(means[1], 3)])
        large = self.mosaic(4240, 2832)
        quick, full = (seconds_of(partial(self.enhancer, large, fast=fast)) for fast in (True, False))
        title = f"--fast on {len(pairs)} pairs. At 12 MP the API takes {quick:.2f} s in place of {full:.1f}"
        return Table(title, ["", "PSNR", "SSIM"], rows)

    def video(self) -> Table:
        import av

        rows: list[list[Cell]] = []
        scene = self.mosaic(640, 360)
        for length in 10, 100:
            with av.open(str(self.folder / "clip.mp4"), "w") as file:
                stream = file.add_stream("libx264", rate=25, width=640, height=360)
                for index in range(length):
                    frame = np.roll(scene, 2 * index, axis=1)
                    file.mux(stream.encode(av.VideoFrame.from_ndarray(frame, "rgb24")))
                file.mux(stream.encode(None))
            alone = length * self.network_seconds(frame)
            rows.append([str(length), *cells(self.enhance(self.folder / "clip.mp4")), Number(alone)])
        return Table("640×360 video", ["Frames", *COST, "Seconds in the network"], rows)

    def onnx(self) -> Table:
        import onnxruntime

        target = self.folder / "glma.onnx"
        cost = measure("-m", "lliediff", "export", "--weights", self.weights, "-o", target)
        session = onnxruntime.InferenceSession(target)
        rows: list[list[Cell]] = []
        for dark in self.mosaic(190, 126), self.mosaic(600, 400):
            seconds = seconds_of(partial(session.run, None, {"dark": to_tensor(dark)[None].numpy()}))
            rows.append([f"{dark.shape[1]}×{dark.shape[0]}", Number(seconds), Number(self.network_seconds(dark))])
        return Table(f"Seconds a photo; exporting took {cost.seconds:.0f}", ["", "ONNX Runtime", "PyTorch"], rows)


if __name__ == "__main__":
    parts = "folders", "large", "tiles", "fast", "video", "onnx"
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("dark", type=Path)
    parser.add_argument("parts", nargs="*", help=f"any of {', '.join(parts)} (default: all)")
    parser.add_argument("--weights")
    parser.add_argument("--tiny", action="store_true", help="a tiny random GLMA, which shows what all else costs")
    parser.add_argument("--reference", type=Path, help="the bright photos, for the part `fast`")
    parser.add_argument("--megapixels", type=float, nargs="+", default=[12, 24], help="for the part `large`")
    options = parser.parse_args()
    options.parts = options.parts or [part for part in parts if part != "fast" or options.reference]
    if set(options.parts) - set(parts) or ("fast" in options.parts and not options.reference):
        parser.error(f"the parts are {', '.join(parts)}, and `fast` needs --reference")
    tune_process()
    with tempfile.TemporaryDirectory() as scratch:
        bench = Bench(options, Path(scratch))
        for part in options.parts:
            print(getattr(bench, part)().to_markdown(), flush=True)
