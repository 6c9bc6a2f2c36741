# ECA-Diff, Table 12: Eq. 15 without LACL.
_target_: lliediff.losses.WeightedLoss
noise: 1.0
l1: 0.5
detail: 0.0
mse: 0.0
ssim: 0.2
perceptual: 0.01
lacl: 0.0
frequency: 0.0
