# @package _global_
# Context in the encoder and the bottleneck.
defaults:
  - /experiment/eca_table4/full
  - _self_

model:
  inject: [down, mid]
