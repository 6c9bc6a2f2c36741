# Ancestral sampling (Eq. 3-4), over any number of steps.
name: ddpm
steps: null    # null: as the network records
spacing: null  # trailing or leading
