# @package _global_
# How the bundled eca-diff-small was trained. Add data.root=DIR.
defaults:
  - override /data: lol_v1
  - override /model: eca_diff
  - override /budget: small

loss:
  lacl: 0.02
  ssim: 0.3

data:
  well_lit: 0.04

trainer:
  max_steps: 4000

validation:
  count: 4

sampler:
  steps: 1

test: false
