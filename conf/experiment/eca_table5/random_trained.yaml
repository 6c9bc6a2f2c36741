# @package _global_
# V2: a random VAE, trained from the start.
defaults:
  - /experiment/eca_table4/mid
  - _self_

model:
  encoder: vae
  vae_source: null

module:
  vae_frozen: 0.0
