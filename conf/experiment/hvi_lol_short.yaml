# @package _global_
# HVI-CIDNet with the recipe of glma_lol_short, for as many steps as take the same time on a CPU. Give it data.root.
defaults:
  - glma_lol_short
  - override /model: hvi_cidnet
  - _self_

optimizer:
  lr: 2e-3  # at 7e-3 it diverges
  weight_decay: 0.01

trainer:
  max_steps: 2900
