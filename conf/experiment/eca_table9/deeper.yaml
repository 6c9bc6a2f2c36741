# @package _global_
# The baseline with a fifth stage.
defaults:
  - /experiment/eca_table4/baseline
  - _self_

model:
  multipliers: [1, 2, 3, 4, 6]
