# @package _global_
# The published size, with the authors' crop, batch, rate and length for LOL-v1 (1000 epochs). The loss is `loss=`,
# as for every network here, not their mix in two colour spaces. Needs the `peers` extra.
model:
  _target_: lliediff.models.build
  name: hvi_cidnet

data:
  batch_size: 8
  crop_size: [256]

optimizer:
  lr: 1e-4
  warmup: 0.003
  weight_decay: 0.0

trainer:
  max_steps: 61000
  gradient_clip_val: 1.0
