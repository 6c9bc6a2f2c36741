# @package _global_
# The paper's full network and recipe. lliediff/models/eca_diff/config.py describes every setting of `model`.
defaults:
  - override /loss: eca_full

model:
  _target_: lliediff.models.build
  name: eca_diff
  channels: 128
  multipliers: [1, 2, 3, 4]
  blocks: 2
  norm_groups: 32
  dropout: 0.15
  attention_stages: []
  middle_attention: false
  patch: 1
  exposure_input: true
  level_input: false
  inject: [down, mid, up]
  fusion: tcf
  tcf_kernel: 3
  encoder: vae
  vae_source: stabilityai/sd-vae-ft-mse
  light_channels: 32
  lcn_channels: 64
  lcn_multipliers: [2, 4, 4]
  htc_blocks: 2
  htc_kernel: 7
  htc_branches: both
  htc_fusion: bi_ca
  heads: 4
  prediction: noise
  clip_estimate: true
  sampler: ddim
  steps: 100
  spacing: trailing

module:
  _target_: lliediff.training.diffusion.DiffusionModule
  context_lr_scale: 10.0  # the LCN's rate, as a multiple of optimizer.lr
  vae_lr_scale: 0.5
  vae_frozen: 0.25        # the share of the run in which the VAE doesn't learn
  exposure_dropout: 0.5   # the share of samples that train blind
  timestep_power: 1.0     # timesteps are 1000·u^(1/power): 1 is uniform, more favours the noisy end

optimizer:
  lr: 5e-5
  final_lr: 0.0
  warmup: 0.1
  warmup_from: 1.0
  peak: 2.0
  weight_decay: 1e-4

data:
  batch_size: 12
  crop_size: [128, 256]
  crop_switch: [0.8]
  rotate: false

trainer:
  max_steps: 320000       # 8000 epochs of 40 batches
  gradient_clip_val: 1.0
