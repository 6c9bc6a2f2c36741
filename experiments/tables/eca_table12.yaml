format_version: 1
title: "ECA-Diff, Table 12: the loss"
columns: [psnr, ssim]
published_exposure: reference
compare_to: Full loss
rows:
  - {name: "MSE only", overrides: [experiment=eca_table12/mse]}
  - {name: "MSE + RGB", overrides: [experiment=eca_table12/mse_rgb]}
  - {name: "Full loss", overrides: [experiment=eca_table4/mid]}
