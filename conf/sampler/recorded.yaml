# Whatever the weights record; set a field to change only that one.
_target_: lliediff.diffusion.Sampler
name: null
steps: null
spacing: null
