format_version: 1
title: "GLMA, Table 2: LOL-v2 synthetic"
columns: [psnr, ssim, lpips_alex]
rows:
  - {name: "GLMA", overrides: [experiment=glma_table4/full], data: lol_v2_synthetic}
