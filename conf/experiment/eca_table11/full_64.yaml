# @package _global_
# Half the crop size, at four times the batch.
defaults:
  - /experiment/eca_table4/full
  - _self_

data:
  crop_size: ["${patches.half.crop}"]
  batch_size: ${patches.half.batch}
