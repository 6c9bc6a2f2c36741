# @package _global_
model:
  channels: 16
  blocks: [1, 1, 1]

optimizer:
  lr: 2e-3
  warmup: 0.05
  betas: [0.9, 0.99]
