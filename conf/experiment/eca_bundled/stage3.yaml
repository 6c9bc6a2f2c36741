# @package _global_
# Not bundled: goes on from stage 2 at one crop size, with backlit samples and more of the less noisy timesteps.
defaults:
  - /experiment/eca_bundled/stage2
  - _self_

init_weights: runs/eca_stage2
seed: 2

module:
  timestep_power: 2.0

data:
  crop_size: [256]
  crop_switch: []
  well_lit: 0.15
  camera:
    backlight: 0.2

optimizer:
  ema_decay: 0.998

trainer:
  max_steps: 5000

validation:
  count: 8
