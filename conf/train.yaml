# Later entries override earlier ones: a model brings its paper's recipe, a budget scales it, an experiment has the last word.
defaults:
  - _self_
  - data: synthetic
  - trainer: default
  - logger: wandb
  - loss: l1
  - sampler: null
  - model: glma
  - budget: default
  - optional budget/sized: ${model}_${budget}
  - experiment: null
  - override hydra/job_logging: none

seed: 0
output_dir: runs/${now:%Y-%m-%d_%H-%M-%S_%f}
resume: false        # continue the run in output_dir, if there is one
init_weights: null   # start from a weights file, with a fresh optimiser
test: true           # score the test set, once, with the final weights
metrics: null        # for the test set; null is the default set
exposure: null       # ECA-Diff at test time: null (blind), a mean brightness, or "reference"

checkpoint_seconds: 120
checkpoint_activations: false
log_every: 10

validation:
  count: 20          # times a run, evenly spaced; the last is at the last step
  metrics: [psnr, ssim, psnr_gt_mean, ssim_gt_mean]

module:
  _target_: lliediff.training.module.RegressionModule

optimizer:
  name: adamw        # or muon
  lr: 5e-4
  final_lr: 1e-7     # where the cosine ends
  warmup: 0.0        # the share of the run in which the rate goes from warmup_from × lr to peak × lr
  warmup_from: 0.0
  peak: 1.0
  betas: [0.9, 0.999]
  weight_decay: 0.01
  ema_decay: null

sampler:             # null leaves the choice to the network's own config
  name: null
  steps: null
  spacing: null

hydra:
  hydra_logging:     # Hydra's own lines, without every library's chatter
    root: {level: WARNING}
    loggers: {hydra: {level: INFO}}
  output_subdir: null
  run:
    dir: .
  sweep:
    dir: ${output_dir}
    subdir: .
  job:
    chdir: false
