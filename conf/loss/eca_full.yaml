# ECA-Diff's Eq. 15. The paper gives no weights; docs/eca-diff.md explains these.
_target_: lliediff.losses.WeightedLoss
noise: 1.0
l1: 0.5
detail: 0.0
mse: 0.0
ssim: 0.2
perceptual: 0.01
lacl: 0.1
frequency: 0.0
