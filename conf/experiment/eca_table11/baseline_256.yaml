# @package _global_
# Twice the crop size, at a quarter of the batch.
defaults:
  - /experiment/eca_table4/baseline
  - _self_

data:
  crop_size: ["${oc.select:patches.double.crop,256}"]
  batch_size: ${oc.select:patches.double.batch,3}
