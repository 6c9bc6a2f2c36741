# @package _global_
# For `eval`: the weights file says which network it holds.
model: null
