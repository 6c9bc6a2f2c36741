# @package _global_
# The latent map goes straight to the bottleneck.
defaults:
  - /experiment/eca_table4/mid
  - _self_

model:
  lcn_multipliers: []
