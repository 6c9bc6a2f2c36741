format_version: 1
title: "ECA-Diff, Table 9: backbones of like capacity"
columns: [psnr, ssim, parameters, gflops_per_step, ms_per_image]
published_exposure: reference
compare_to: Baseline
rows:
  - {name: "Baseline", overrides: [experiment=eca_table4/baseline]}
  - {name: "Deeper", overrides: [experiment=eca_table9/deeper]}
  - {name: "Deeper + Wider + GA", overrides: [experiment=eca_table9/deeper_wider_attention]}
  - {name: "Full", overrides: [experiment=eca_table4/full]}
