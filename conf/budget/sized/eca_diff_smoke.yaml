# @package _global_
model:
  channels: 8
  blocks: 1
  patch: 2
  norm_groups: 2
  encoder: light
  light_channels: 8
  lcn_channels: 8
  lcn_multipliers: [1, 2]
  htc_blocks: 1
  htc_kernel: 3
  heads: 2
  steps: 2

loss:
  perceptual: 0.0  # VGG-16 needs a download

# What the table rows use in place of the paper's crops of 64, 128 and 256.
patches:
  half: {crop: 16, batch: 8}
  base: {crop: 32}
  double: {crop: 64, batch: 2}
