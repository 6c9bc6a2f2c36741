# @package _global_
model:
  channels: [12, 12, 24, 48]
  heads: [1, 2, 4]

optimizer:
  lr: 2e-3
  warmup: 0.05
  betas: [0.9, 0.99]
