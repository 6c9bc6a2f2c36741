# @package _global_
# Nothing to train, and no weights: lliediff eval model=fixed_mean
model:
  _target_: lliediff.models.build
  name: fixed_mean
