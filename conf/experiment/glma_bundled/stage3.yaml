# @package _global_
# The longest stage. It adds backlit samples, and more well-lit ones, so that a dark coat is not taken for a shadow.
defaults:
  - /experiment/glma_bundled/stage2
  - _self_

init_weights: runs/glma_stage2
seed: 2

data:
  crop_switch: [0.7]
  well_lit: 0.16
  camera:
    backlight: 0.2

optimizer:
  lr: 2.5e-3
  ema_decay: 0.999

trainer:
  max_steps: 15600

validation:
  count: 1  # keeps the last weights; docs/model-card.md says why
