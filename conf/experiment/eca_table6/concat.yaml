# @package _global_
# The HTC branches are concatenated. Also Table 7's row without Bi-CA.
defaults:
  - /experiment/eca_table4/mid
  - _self_

model:
  htc_fusion: concat
