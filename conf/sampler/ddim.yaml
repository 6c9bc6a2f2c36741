# Deterministic DDIM (Eq. 8).
name: ddim
steps: null    # null: as the network records
spacing: null  # trailing or leading
