# @package _global_
# `make demo`: a small GLMA that learns in a few minutes on two cores, from the photos that scikit-image ships.
defaults:
  - override /model: glma
  - override /data: synthetic

model:
  channels: 16
  heads: 4
  lfm_blocks: [1, 1, 1]

data:
  crop_size: [64]
  zoom_out: 0.4
  mosaic: 0.5

optimizer:
  name: muon
  lr: 7e-3
  warmup: 0.05
  betas: [0.9, 0.99]

trainer:
  max_steps: 400
  gradient_clip_val: 1.0

validation:
  count: 4
