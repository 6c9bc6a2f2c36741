# @package _global_
model:
  channels: 16
  heads: 4
  lfm_blocks: [1, 1, 2]

optimizer:
  lr: 2e-3
  warmup: 0.05
  betas: [0.9, 0.99]

trainer:
  gradient_clip_val: 1.0
