# Pixel error alone. Any other term is one override away: loss.ssim=0.2
_target_: lliediff.losses.WeightedLoss
noise: 0.0
l1: 1.0
detail: 0.0
mse: 0.0
ssim: 0.0
perceptual: 0.0
lacl: 0.0
frequency: 0.0
