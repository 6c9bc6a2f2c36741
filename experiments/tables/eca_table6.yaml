format_version: 1
title: "ECA-Diff, Table 6: fusion in the HTC block"
columns: [psnr, ssim, lcn_parameters, context_ms]
published_exposure: reference
compare_to: Baseline
rows:
  - {name: "Baseline", overrides: [experiment=eca_table4/baseline]}
  - {name: "Add", overrides: [experiment=eca_table6/add]}
  - {name: "Concat", overrides: [experiment=eca_table6/concat]}
  - {name: "Bi-CA", overrides: [experiment=eca_table4/mid]}
