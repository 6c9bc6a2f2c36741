format_version: 1
title: "ECA-Diff, Table 3: size and speed"
columns: [psnr, ssim, backbone_parameters, context_parameters, ms_per_image, ms_per_step]
published_exposure: reference
rows:
  - {name: "10 steps", overrides: [experiment=eca_table8/steps_10], weights_of: [experiment=eca_table11/full_two_stage]}
  - {name: "100 steps", overrides: [experiment=eca_table8/steps_100], weights_of: [experiment=eca_table11/full_two_stage]}
