# Takes train's config, so that the same data, budget and experiment overrides work in both.
defaults:
  - train
  - _self_
  - override model: from_weights

weights: null  # a file, a run folder or the name of bundled weights; null is the bundled GLMA
split: auto    # test, validation or all; auto is the test split, or all pairs of one's own folder that has none
device: null   # null: CUDA, MPS or the CPU, whichever comes first
