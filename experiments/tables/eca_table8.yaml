format_version: 1
title: "ECA-Diff, Table 8: DDIM steps"
columns: [psnr, ssim, ms_per_image, sampling_ms, ms_per_step]
published_exposure: reference
compare_to: 100 steps
rows:
  - {name: "5 steps", overrides: [experiment=eca_table8/steps_5], weights_of: [experiment=eca_table11/full_two_stage]}
  - {name: "10 steps", overrides: [experiment=eca_table8/steps_10], weights_of: [experiment=eca_table11/full_two_stage]}
  - {name: "25 steps", overrides: [experiment=eca_table8/steps_25], weights_of: [experiment=eca_table11/full_two_stage]}
  - {name: "50 steps", overrides: [experiment=eca_table8/steps_50], weights_of: [experiment=eca_table11/full_two_stage]}
  - {name: "75 steps", overrides: [experiment=eca_table8/steps_75], weights_of: [experiment=eca_table11/full_two_stage]}
  - {name: "100 steps", overrides: [experiment=eca_table8/steps_100], weights_of: [experiment=eca_table11/full_two_stage]}
