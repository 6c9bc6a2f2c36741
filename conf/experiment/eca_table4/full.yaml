# @package _global_
# Context in every stage, trained at one crop size. The other ablations start from this one.
defaults:
  - override /model: eca_diff

data:
  crop_size: ["${oc.select:patches.base.crop,128}"]
  crop_switch: []
