# @package _global_
# FMT is taken out of both FMAM and FCFN.
defaults:
  - override /model: glma

model:
  use_fmt: false
