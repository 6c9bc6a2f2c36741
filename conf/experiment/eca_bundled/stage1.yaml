# @package _global_
# The first stage of eca-diff-small. Give it data.root, and data.extra_photos_dir (experiments/wallpapers.sh).
defaults:
  - override /data: lol_v1
  - override /model: eca_diff
  - override /budget: small

test: false

model:
  channels: 32
  lcn_channels: 48
  steps: 1

module:
  exposure_dropout: 0.7
  timestep_power: 4.0

loss:
  noise: 0.5
  detail: 1.0
  lacl: 0.02
  ssim: 0.3

data:
  longest_side: 800
  zoom_out: 0.15
  mosaic: 0.65
  well_lit: 0.12
  synthetic: 0.28
  relit: 0.06
  camera:
    stops: [2.0, 7.0]
    photons: [3000.0, 100000.0]
    uneven_light: 0.55
    lamps: 0.3
    jpeg: 0.45
    night_sky: 0.25
    blotches: 0.6

optimizer:
  lr: 2e-3
  warmup: 0.01
  weight_decay: 0.1
  ema_decay: 0.999

trainer:
  max_steps: 15500

validation:
  count: 10
