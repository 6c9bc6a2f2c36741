# @package _global_
# Goes on from stage 1, and adds what phones' night photos have.
defaults:
  - /experiment/glma_bundled/stage1
  - _self_

init_weights: runs/glma_stage1
seed: 1  # the same seed would repeat stage 1's samples

data:
  well_lit: 0.12
  camera:
    stops: [2.0, 7.0]
    night_sky: 0.25
    blotches: 0.6

optimizer:
  lr: 2e-3
  weight_decay: 0.05

trainer:
  max_steps: 4800

validation:
  count: 4
