# @package _global_
# Spatial cross-attention in mid, up0, up1.
defaults:
  - /experiment/eca_table4/full
  - _self_

model:
  fusion: spatial_attention
  inject: [mid, up0, up1]
