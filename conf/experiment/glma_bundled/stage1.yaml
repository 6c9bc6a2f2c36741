# @package _global_
# The first stage of the default weights: LOL, mixed with other exposures, lamps and well-lit photos.
# Give it data.root, and data.extra_photos_dir (experiments/wallpapers.sh).
defaults:
  - /experiment/glma_lol_short
  - _self_

test: false

model:
  level_input: true

loss:
  l1: 0.5

data:
  crop_switch: [0.88]
  longest_side: 800
  zoom_out: 0.15
  mosaic: 0.65
  well_lit: 0.15
  synthetic: 0.3
  relit: 0.06
  camera:
    stops: [2.5, 7.0]
    photons: [3000.0, 100000.0]
    uneven_light: 0.6
    lamps: 0.3
    jpeg: 0.4

optimizer:
  lr: 5e-3
  final_lr: 4e-5
  warmup: 0.01
  weight_decay: 0.02
  ema_decay: 0.998

trainer:
  max_steps: 8000

validation:
  count: 5
