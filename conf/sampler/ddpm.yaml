# Ancestral sampling (Eq. 3-4), over any number of steps.
_target_: lliediff.diffusion.Sampler
name: ddpm
steps: 100
spacing: trailing
