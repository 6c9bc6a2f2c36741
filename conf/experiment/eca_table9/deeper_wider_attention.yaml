# @package _global_
# The baseline, deeper and wider, with global attention in three stages.
defaults:
  - /experiment/eca_table4/baseline
  - _self_

model:
  multipliers: [1, 2, 4, 4, 5]
  attention_stages: [2, 3, 4]
