# @package _global_
# Token cross-attention in mid, up0, up1.
defaults:
  - /experiment/eca_table4/full
  - _self_

model:
  fusion: token_attention
  inject: [mid, up0, up1]
