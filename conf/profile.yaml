# Takes train's config, so that the same model, budget, experiment and sampler overrides work in both.
defaults:
  - train
  - _self_

height: 400
width: 600
time: true     # false only counts, which takes seconds at any size
weights: null  # profile the network in this file, in place of `model`
device: null   # null: CUDA, MPS or the CPU, whichever comes first
