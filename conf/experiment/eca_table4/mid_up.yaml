# @package _global_
# Context in the bottleneck and the decoder.
defaults:
  - /experiment/eca_table4/full
  - _self_

model:
  inject: [mid, up]
