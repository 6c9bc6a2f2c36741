defaults:
  - base
  - _self_

name: lol_v2_synthetic
