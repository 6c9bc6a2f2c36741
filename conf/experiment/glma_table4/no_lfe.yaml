# @package _global_
# LFMBlocks without LFE.
defaults:
  - override /model: glma

model:
  use_lfe: false
