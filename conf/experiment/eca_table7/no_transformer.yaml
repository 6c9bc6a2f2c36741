# @package _global_
# HTC blocks with the convolution branch alone.
defaults:
  - /experiment/eca_table4/mid
  - _self_

model:
  htc_branches: conv
