format_version: 1
title: "ECA-Diff, Table 7: the parts of ECAE"
columns: [psnr, ssim]
published_exposure: reference
compare_to: Mid
rows:
  - {name: "Baseline", overrides: [experiment=eca_table4/baseline]}
  - {name: "No LCN", overrides: [experiment=eca_table7/no_lcn]}
  - {name: "No Transformer branch", overrides: [experiment=eca_table7/no_transformer]}
  - {name: "No CNN branch", overrides: [experiment=eca_table7/no_cnn]}
  - {name: "No Bi-CA", overrides: [experiment=eca_table6/concat]}
  - {name: "Mid", overrides: [experiment=eca_table4/mid]}
