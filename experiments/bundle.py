"""Puts a run's weights into the package, in half precision: python experiments/bundle.py RUN NAME"""

import sys

from lliediff.inference.weights import BUNDLED, load_weights, resolve_weights, save_weights

run, name = sys.argv[1:]
weights = load_weights(resolve_weights(run))
save_weights(BUNDLED / f"{name}.safetensors", weights.network, weights.training, half=True)
