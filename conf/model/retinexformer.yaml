# @package _global_
# The published size, with the authors' crop, batch, rate and length for LOL-v1. Their mixup and two-cycle schedule
# are left out. Needs the `peers` extra.
model:
  _target_: lliediff.models.build
  name: retinexformer

data:
  batch_size: 8
  crop_size: [128]

optimizer:
  lr: 2e-4
  final_lr: 1e-6
  weight_decay: 0.0

trainer:
  max_steps: 150000
  gradient_clip_val: 1.0
