# @package _global_
# The paper's network and recipe. The optimiser's defaults in train.yaml are this paper's.
# lliediff/models/glma/config.py describes the settings of `model`.
model:
  _target_: lliediff.models.build
  name: glma
  channels: 32
  lfm_blocks: [1, 2, 4]
  hfg_blocks: [1, 1, 1]
  heads: 8
  states: 16
  ffn_expansion: 4.5
  wavelet: haar
  scan_pattern: diagonals
  step_range: [0.02, 0.2]
  parallel_lfe: false
  level_input: false
  use_lfm_block: true
  use_hfg_block: true
  use_lfe: true
  use_msffn: true
  use_fmt: true

data:
  batch_size: 8
  crop_size: [512]

trainer:
  max_steps: 100000
