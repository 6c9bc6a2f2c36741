# @package _global_
# Goes on from stage 1 with large crops. Stage 1's are smaller than what the network sees at once, so it comes to rely
# on their borders: its scores on whole photos fall while those on crops hold.
defaults:
  - /experiment/eca_bundled/stage1
  - _self_

init_weights: runs/eca_stage1/checkpoints/best.safetensors
seed: 1  # the same seed would repeat stage 1's samples

data:
  batch_size: 2
  crop_size: [256, 400]
  crop_switch: [0.8]
  mosaic: 0.4

optimizer:
  lr: 6e-4
  warmup: 0.03
  ema_decay: 0.997

trainer:
  max_steps: 2600

validation:
  count: 6
