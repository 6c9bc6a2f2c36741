# @package _global_
# As published: the whole official training split, and the last weights.
data:
  validation_fraction: 0.0
