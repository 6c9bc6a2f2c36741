# @package _global_
# 128 crops, then 256 for the last fifth: the final model of Tables 1-3 and 8.
defaults:
  - /experiment/eca_table4/full
  - _self_

data:
  crop_size: ["${patches.base.crop}", "${patches.double.crop}"]
  crop_switch: [0.8]
