# @package _global_
# How the bundled eca-diff-small was trained. Add data.root=DIR.
defaults:
  - override /data: lol_v1
  - override /model: eca_diff
  - override /budget: small

loss:
  noise: 0.5
  detail: 0.7
  lacl: 0.02
  ssim: 0.3

data:
  zoom_out: 0.15
  mosaic: 0.4
  well_lit: 0.08
  synthetic: 0.12
  relit: 0.05
  camera:
    stops: [2.0, 7.0]
    photons: [2000.0, 100000.0]
    uneven_light: 0.45
    lamps: 0.4
    jpeg: 0.4

optimizer:
  lr: 3e-3

trainer:
  max_steps: 6000

validation:
  count: 6

model:
  steps: 1

test: false
