# DPM-Solver++, second order, multistep.
_target_: lliediff.diffusion.Sampler
name: dpm_solver
steps: 20
spacing: trailing
