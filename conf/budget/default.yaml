# @package _global_
# The model's own size and recipe, with validation scenes held out.
