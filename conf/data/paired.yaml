defaults:
  - base
  - _self_

name: paired
