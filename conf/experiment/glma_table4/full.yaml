# @package _global_
# The whole network.
defaults:
  - override /model: glma
