# @package _global_
# The paper's GLMA, with a recipe that is short enough for a CPU. Give it data.root.
defaults:
  - override /model: glma
  - override /data: lol_v1

loss:
  l1: 0.3
  detail: 1.0
  ssim: 0.25

data:
  crop_size: [64, 96]
  crop_switch: [0.85]
  zoom_out: 0.25
  mosaic: 0.6

optimizer:
  name: muon
  lr: 7e-3
  final_lr: 1e-4
  warmup: 0.03
  betas: [0.9, 0.99]
  ema_decay: 0.99

trainer:
  max_steps: 3200
  gradient_clip_val: 1.0

validation:
  count: 1
