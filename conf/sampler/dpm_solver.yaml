# DPM-Solver++: second order, multistep.
name: dpm_solver
steps: null    # null: as the network records
spacing: null  # trailing or leading
