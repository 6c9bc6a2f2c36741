# @package _global_
# No ECAE; self-attention in the bottleneck.
defaults:
  - /experiment/eca_table4/full
  - _self_

model:
  inject: []
  middle_attention: true
