# @package _global_
# LFMBlocks without MSFFN.
defaults:
  - override /model: glma

model:
  use_msffn: false
