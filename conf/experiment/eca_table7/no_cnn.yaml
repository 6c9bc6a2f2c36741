# @package _global_
# HTC blocks with the Transformer branch alone.
defaults:
  - /experiment/eca_table4/mid
  - _self_

model:
  htc_branches: transformer
