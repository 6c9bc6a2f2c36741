format_version: 1
title: "ECA-Diff, Table 1: paired benchmarks"
columns: [psnr, ssim, lpips_alex]
published_exposure: reference
rows:
  - {name: "LOL", overrides: [experiment=eca_table11/full_two_stage]}
  - {name: "LOL-v2 real", overrides: [experiment=eca_table11/full_two_stage], data: lol_v2_real}
