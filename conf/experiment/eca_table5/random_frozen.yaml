# @package _global_
# V1: a random VAE, frozen.
defaults:
  - /experiment/eca_table4/mid
  - _self_

model:
  encoder: vae
  vae_source: null

module:
  vae_frozen: 1.0
