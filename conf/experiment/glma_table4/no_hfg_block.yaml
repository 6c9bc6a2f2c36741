# @package _global_
# Every HFGBlock becomes the identity.
defaults:
  - override /model: glma

model:
  use_hfg_block: false
