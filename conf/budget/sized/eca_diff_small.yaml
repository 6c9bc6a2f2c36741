# @package _global_
# The fast recipe on a network that learns on a CPU: a thin U-Net, with most of the parameters in the LCN.
model:
  channels: 16
  blocks: 1
  patch: 2
  norm_groups: 0
  dropout: 0.0
  level_input: true
  tcf_kernel: 1
  encoder: light
  lcn_channels: 80
  lcn_multipliers: [1, 2]
  htc_blocks: 1
  htc_kernel: 5
  heads: 2
  prediction: clean
  steps: 4

loss:
  perceptual: 0.0  # VGG-16 needs a download, and costs more than this whole network

module:
  context_lr_scale: 0.5
  timestep_power: 2.0

optimizer:
  name: muon
  lr: 2e-3
  warmup: 0.03
  warmup_from: 0.0
  peak: 1.0
  betas: [0.9, 0.99]
  weight_decay: 0.02
  ema_decay: 0.998

data:
  crop_size: [96]
  zoom_out: 0.25
  rotate: true

# What the table rows use in place of the paper's crops of 64, 128 and 256.
patches:
  half: {crop: 48, batch: 32}
  base: {crop: 96}
  double: {crop: 192, batch: 2}
