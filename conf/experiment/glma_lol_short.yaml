# @package _global_
# GLMA at the paper's size, with a recipe that learns on one CPU core. Give it data.root.
defaults:
  - override /model: glma
  - override /data: lol_v1

loss:
  ssim: 0.25

data:
  crop_size: [64]
  zoom_out: 0.25
  mosaic: 0.6

optimizer:
  name: muon
  lr: 2e-3
  final_lr: 1e-4
  warmup: 0.03
  betas: [0.9, 0.99]
  ema_decay: 0.99

trainer:
  max_steps: 1500
  gradient_clip_val: 1.0

validation:
  count: 1
