# @package _global_
# The denoising error and the RGB losses, without LACL.
defaults:
  - /experiment/eca_table4/mid
  - _self_
  - override /loss: eca_rgb
