# Takes train's config, so that the same data, budget and experiment overrides work in both.
defaults:
  - train
  - _self_
  - override model: from_weights

weights: null  # a file, a run folder or the name of bundled weights; null is the bundled GLMA
