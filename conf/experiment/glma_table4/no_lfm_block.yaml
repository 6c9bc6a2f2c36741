# @package _global_
# Every LFMBlock becomes the identity.
defaults:
  - override /model: glma

model:
  use_lfm_block: false
