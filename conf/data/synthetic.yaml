# Well-lit photos, darkened by the camera model. With no root, the colour photos that scikit-image ships.
defaults:
  - base
  - _self_

name: synthetic
test_fraction: 0.3
