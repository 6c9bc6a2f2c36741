# Deterministic DDIM (Eq. 8).
_target_: lliediff.diffusion.Sampler
name: ddim
steps: 100
spacing: trailing
