# @package _global_
# The few-step recipe, on the paper's network.
defaults:
  - override /model: eca_diff

model:
  prediction: clean
  steps: 4

optimizer:
  ema_decay: 0.9999
