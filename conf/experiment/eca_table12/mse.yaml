# @package _global_
# The denoising error alone.
defaults:
  - /experiment/eca_table4/mid
  - _self_
  - override /loss: eca_mse
