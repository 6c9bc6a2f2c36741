# @package _global_
# TCF in mid.
defaults:
  - /experiment/eca_table4/full
  - _self_

model:
  fusion: tcf
  inject: [mid]
