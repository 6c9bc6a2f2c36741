# @package _global_
# V4: the pretrained VAE, frozen and then fine-tuned.
defaults:
  - /experiment/eca_table4/mid
  - _self_

model:
  encoder: vae

module:
  vae_frozen: 0.25
