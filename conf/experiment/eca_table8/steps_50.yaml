# @package _global_
# The final model, sampled in 50 steps on the grid that the paper seems to use.
defaults:
  - /experiment/eca_table11/full_two_stage
  - _self_

sampler:
  name: ddim
  steps: 50
  spacing: leading
