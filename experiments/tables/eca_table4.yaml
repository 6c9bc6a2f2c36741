format_version: 1
title: "ECA-Diff, Table 4: where ECAE enters"
columns: [psnr, ssim, parameters, gflops_per_step, ms_per_step, ms_per_step_with_context]
published_exposure: reference
compare_to: Baseline
rows:
  - {name: "Baseline", overrides: [experiment=eca_table4/baseline]}
  - {name: "Mid", overrides: [experiment=eca_table4/mid]}
  - {name: "Down + Mid", overrides: [experiment=eca_table4/down_mid]}
  - {name: "Mid + Up", overrides: [experiment=eca_table4/mid_up]}
  - {name: "Full (Down + Mid + Up)", overrides: [experiment=eca_table4/full]}
