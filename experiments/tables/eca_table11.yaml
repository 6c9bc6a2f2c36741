format_version: 1
title: "ECA-Diff, Table 11: training crop size"
columns: [psnr, ssim]
published_exposure: reference
compare_to: "Baseline, 128"
rows:
  - {name: "Baseline, 64", overrides: [experiment=eca_table11/baseline_64]}
  - {name: "Baseline, 128", overrides: [experiment=eca_table4/baseline]}
  - {name: "Baseline, 256", overrides: [experiment=eca_table11/baseline_256]}
  - {name: "Full, 64", overrides: [experiment=eca_table11/full_64]}
  - {name: "Full, 128", overrides: [experiment=eca_table4/full]}
  - {name: "Full, 256", overrides: [experiment=eca_table11/full_256]}
  - {name: "Full, 128 → 256", overrides: [experiment=eca_table11/full_two_stage]}
notes:
  - "Rows are named by the paper's crop sizes. Smaller budgets keep their ratios."
