format_version: 1
title: "GLMA, Table 4: its modules"
columns: [psnr, ssim, parameters, gmacs, ms_per_image]
compare_to: Full
profile_size: [256, 256]
rows:
  - {name: "No LFMBlock", overrides: [experiment=glma_table4/no_lfm_block]}
  - {name: "No HFGBlock", overrides: [experiment=glma_table4/no_hfg_block]}
  - {name: "No LFE", overrides: [experiment=glma_table4/no_lfe]}
  - {name: "No MSFFN", overrides: [experiment=glma_table4/no_msffn]}
  - {name: "No FMT", overrides: [experiment=glma_table4/no_fmt]}
  - {name: "Full", overrides: [experiment=glma_table4/full]}
