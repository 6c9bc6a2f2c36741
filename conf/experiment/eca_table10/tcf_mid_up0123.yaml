# @package _global_
# TCF in mid, up0, up1, up2, up3.
defaults:
  - /experiment/eca_table4/full
  - _self_

model:
  fusion: tcf
  inject: [mid, up0, up1, up2, up3]
