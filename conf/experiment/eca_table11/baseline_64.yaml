# @package _global_
# Half the crop size, at four times the batch.
defaults:
  - /experiment/eca_table4/baseline
  - _self_

data:
  crop_size: ["${oc.select:patches.half.crop,64}"]
  batch_size: ${oc.select:patches.half.batch,48}
