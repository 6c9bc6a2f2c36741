format_version: 1
title: "GLMA, Table 1: LOL-v1"
columns: [psnr, ssim, lpips_alex]
rows:
  - {name: "GLMA", overrides: [experiment=glma_table4/full]}
