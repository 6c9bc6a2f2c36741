# ECA-Diff, Table 12: the denoising error alone (Eq. 7).
_target_: lliediff.losses.WeightedLoss
noise: 1.0
l1: 0.0
detail: 0.0
mse: 0.0
ssim: 0.0
perceptual: 0.0
lacl: 0.0
frequency: 0.0
