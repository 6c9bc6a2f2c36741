# @package _global_
# The HTC branches are added.
defaults:
  - /experiment/eca_table4/mid
  - _self_

model:
  htc_fusion: add
