# @package _global_
model:
  channels: [8, 8, 8, 16]
  heads: [1, 2, 2]
