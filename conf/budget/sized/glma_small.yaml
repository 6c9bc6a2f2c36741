# @package _global_
model:
  channels: 16
  heads: 4
  lfm_blocks: [1, 1, 2]
  level_input: true  # without it, so short a run of plain L1 barely beats a fixed gain

data:
  zoom_out: 0.25
  mosaic: 0.6

optimizer:
  name: muon
  lr: 7e-3
  warmup: 0.05
  betas: [0.9, 0.99]

trainer:
  gradient_clip_val: 1.0
