# @package _global_
# Minutes on a laptop. sized/MODEL_small.yaml shrinks the network.
data:
  batch_size: 8
  crop_size: [64]
  crop_switch: []
  zoom_out: 0.5

trainer:
  max_steps: 1500

validation:
  count: 2
