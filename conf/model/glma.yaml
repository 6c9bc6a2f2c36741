# @package _global_
# The paper's network and recipe. The optimiser's defaults in train.yaml are this paper's.
model:
  _target_: lliediff.models.build
  name: glma

data:
  batch_size: 8
  crop_size: [512]

trainer:
  max_steps: 100000
