# @package _global_
# V3: the pretrained VAE, frozen.
defaults:
  - /experiment/eca_table4/mid
  - _self_

model:
  encoder: vae

module:
  vae_frozen: 1.0
