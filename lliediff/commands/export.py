"""`lliediff export`: write GLMA as ONNX."""

import argparse
from pathlib import Path

from lliediff.commands.process import tune_process
from lliediff.errors import UserError, import_extra


def main(arguments: list[str]) -> int:
    parser = argparse.ArgumentParser(
        prog="lliediff export",
        description="Write GLMA as one ONNX file with free height and width and standard operators only, "
        "and check it in ONNX Runtime against PyTorch.",
    )
    parser.add_argument("--weights", metavar="W", help="a weights file, a run folder or a bundled name (default: glma)")
    parser.add_argument("-o", "--output", required=True, type=Path, metavar="FILE.onnx")
    parser.add_argument("--overwrite", action="store_true", help="replace the file if it exists")
    options = parser.parse_args(arguments)
    target = options.output.expanduser()
    if target.suffix.lower() != ".onnx" or target.is_dir():
        raise UserError(f"the output must be a file that ends in .onnx, not {target}")
    if target.exists() and not options.overwrite:
        raise UserError(f"{target} exists; --overwrite replaces it")
    tune_process()
    for module in "onnx", "onnxscript", "onnxruntime":
        import_extra(module, "onnx")
    from lliediff.inference.export import export_onnx
    from lliediff.inference.weights import load_weights, resolve_weights

    weights = load_weights(resolve_weights(options.weights))
    print("Tracing the network, which takes a minute or two", flush=True)
    for (height, width), difference in export_onnx(weights, target).items():
        print(f"{width}×{height}: ONNX Runtime and PyTorch differ by at most {difference:.1e}")
    print(f"wrote {target}")
    return 0
