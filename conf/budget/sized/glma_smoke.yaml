# @package _global_
model:
  channels: 8
  heads: 2
  lfm_blocks: [1, 1, 1]
