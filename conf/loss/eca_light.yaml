# Eq. 15 without VGG-16, which needs a download and costs more than a small network.
_target_: lliediff.losses.WeightedLoss
noise: 1.0
l1: 0.5
mse: 0.0
ssim: 0.2
perceptual: 0.0
lacl: 0.02
frequency: 0.0
