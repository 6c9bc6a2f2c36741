# @package _global_
model:
  channels: 8
  blocks: [1, 1, 1]
