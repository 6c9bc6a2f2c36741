# @package _global_
# Twice the crop size, at a quarter of the batch.
defaults:
  - /experiment/eca_table4/full
  - _self_

data:
  crop_size: ["${patches.double.crop}"]
  batch_size: ${patches.double.batch}
