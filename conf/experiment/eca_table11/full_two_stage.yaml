# @package _global_
# 128 crops, then 256 for the last fifth: the final model of Tables 1-3 and 8.
defaults:
  - /experiment/eca_table4/full
  - _self_

data:
  crop_size: ["${oc.select:patches.base.crop,128}", "${oc.select:patches.double.crop,256}"]
  crop_switch: [0.8]
