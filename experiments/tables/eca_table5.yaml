format_version: 1
title: "ECA-Diff, Table 5: pretraining of the latent encoder"
columns: [psnr, ssim]
published_exposure: reference
compare_to: Baseline
rows:
  - {name: "Baseline", overrides: [experiment=eca_table4/baseline]}
  - {name: "Random, frozen", overrides: [experiment=eca_table5/random_frozen]}
  - {name: "Random, trained", overrides: [experiment=eca_table5/random_trained]}
  - {name: "Pretrained, frozen", overrides: [experiment=eca_table5/pretrained_frozen]}
  - {name: "Pretrained, fine-tuned", overrides: [experiment=eca_table5/pretrained_tuned]}
notes:
  - "The encoder is the full-size Stable Diffusion VAE at every budget."
