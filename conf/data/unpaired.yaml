defaults:
  - base
  - _self_

name: unpaired
