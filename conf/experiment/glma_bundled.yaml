# @package _global_
# The bundled default weights: glma_lol_short's result, trained on with other exposures, lamps and well-lit photos.
# Give it data.root, init_weights, and data.extra_photos_dir (experiments/wallpapers.sh).
defaults:
  - glma_lol_short
  - _self_

seed: 1
test: false

data:
  crop_size: [64, 112]
  crop_switch: [0.85]
  longest_side: 800
  zoom_out: 0.3
  mosaic: 0.62
  well_lit: 0.2
  synthetic: 0.25
  relit: 0.1
  camera:
    stops: [2.0, 7.0]
    photons: [2000.0, 100000.0]
    uneven_light: 0.45
    lamps: 0.4
    jpeg: 0.4

optimizer:
  lr: 1.5e-3
  final_lr: 2e-5
  ema_decay: 0.995

trainer:
  max_steps: 3200
