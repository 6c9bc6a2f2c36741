# @package _global_
# Seconds: shows that everything runs, and nothing more. sized/MODEL_smoke.yaml shrinks the network.
data:
  batch_size: 4
  crop_size: [32]
  crop_switch: []
  limit: 8
  longest_side: 192

trainer:
  max_steps: 10

validation:
  count: 1

log_every: 1
metrics: [psnr, ssim, psnr_gt_mean, ssim_gt_mean]
