# Copied from the papers, never measured here. Keys are a table's file name, a row's name and a column.
#   eca_*:  "Boosting Diffusion Networks with Deep External Context-Aware Encoders for Low-Light Image Enhancement".
#           Its times are from an RTX 4090; those given in seconds are converted to milliseconds.
#   glma_*: "GLMA: Global-to-Local Mamba Architecture for Low-Light Image Enhancement".
format_version: 1

eca_table1:
  "LOL": {psnr: 27.79, ssim: 0.887, lpips_alex: 0.074}
  "LOL-v2 real": {psnr: 28.90, ssim: 0.899, lpips_alex: 0.086}

eca_table2:
  "DICM": {niqe: 3.75, brisque: 23.84}
  "LIME": {niqe: 3.99, brisque: 17.99}
  "MEF": {niqe: 3.24, brisque: 16.39}
  "NPE": {niqe: 3.97, brisque: 18.57}
  "VV": {niqe: 2.94, brisque: 10.53}

eca_table3:
  "10 steps": {psnr: 27.40, ssim: 0.821, backbone_parameters: 105.74, context_parameters: 61.68, ms_per_image: 1857, ms_per_step: 179}
  "100 steps": {psnr: 27.79, ssim: 0.887, backbone_parameters: 105.74, context_parameters: 61.68, ms_per_image: 19351, ms_per_step: 192}

eca_table4:
  "Baseline": {psnr: 25.56, ssim: 0.829, parameters: 83.11, gflops_per_step: 3400, ms_per_step: 157.5, ms_per_step_with_context: 157.5}
  "Mid": {psnr: 25.98, ssim: 0.844, parameters: 148.5, gflops_per_step: 3420, ms_per_step: 157.6, ms_per_step_with_context: 158.6}
  "Down + Mid": {psnr: 26.12, ssim: 0.830, parameters: 156.4, gflops_per_step: 3826, ms_per_step: 172.1, ms_per_step_with_context: 173.2}
  "Mid + Up": {psnr: 26.25, ssim: 0.858, parameters: 160.9, gflops_per_step: 4029, ms_per_step: 179.6, ms_per_step_with_context: 180.4}
  "Full (Down + Mid + Up)": {psnr: 26.46, ssim: 0.864, parameters: 167.4, gflops_per_step: 4417, ms_per_step: 192.4, ms_per_step_with_context: 193.5}

eca_table5:
  "Baseline": {psnr: 25.56, ssim: 0.829}
  "Random, frozen": {psnr: 25.49, ssim: 0.830}
  "Random, trained": {psnr: 25.59, ssim: 0.829}
  "Pretrained, frozen": {psnr: 25.42, ssim: 0.804}
  "Pretrained, fine-tuned": {psnr: 25.98, ssim: 0.844}

eca_table6:
  "Baseline": {psnr: 25.56, ssim: 0.829}
  "Add": {psnr: 25.34, ssim: 0.812, lcn_parameters: 26.24, context_ms: 54.67}
  "Concat": {psnr: 25.76, ssim: 0.837, lcn_parameters: 26.49, context_ms: 60.71}
  "Bi-CA": {psnr: 25.98, ssim: 0.844, lcn_parameters: 27.52, context_ms: 67.94}

eca_table7:
  "Baseline": {psnr: 25.56, ssim: 0.829}
  "No LCN": {psnr: 25.48, ssim: 0.818}
  "No Transformer branch": {psnr: 25.60, ssim: 0.835}
  "No CNN branch": {psnr: 25.50, ssim: 0.838}
  "No Bi-CA": {psnr: 25.76, ssim: 0.837}
  "Mid": {psnr: 25.98, ssim: 0.844}

eca_table8:
  "5 steps": {psnr: 19.25, ssim: 0.219, ms_per_image: 905, sampling_ms: 834, ms_per_step: 167}
  "10 steps": {psnr: 27.40, ssim: 0.821, ms_per_image: 1857, sampling_ms: 1790, ms_per_step: 179}
  "25 steps": {psnr: 27.93, ssim: 0.876, ms_per_image: 4746, sampling_ms: 4684, ms_per_step: 187}
  "50 steps": {psnr: 27.87, ssim: 0.887, ms_per_image: 9598, sampling_ms: 9531, ms_per_step: 191}
  "75 steps": {psnr: 27.82, ssim: 0.887, ms_per_image: 14822, sampling_ms: 14761, ms_per_step: 197}
  "100 steps": {psnr: 27.79, ssim: 0.887, ms_per_image: 19351, sampling_ms: 19244, ms_per_step: 192}

eca_table9:
  "Baseline": {psnr: 25.56, ssim: 0.829, parameters: 83.11, gflops_per_step: 3400, ms_per_image: 15750}
  "Deeper": {psnr: 24.93, ssim: 0.823, parameters: 179.11, gflops_per_step: 3593, ms_per_image: 16670}
  "Deeper + Wider + GA": {psnr: 25.31, ssim: 0.833, parameters: 182.93, gflops_per_step: 4286, ms_per_image: 27590}
  "Full": {psnr: 26.46, ssim: 0.864, parameters: 167.40, gflops_per_step: 4417, ms_per_image: 19350}

eca_table10:
  "Token attention, Mid": {backbone_parameters: 82.49, ms_per_step: 158}
  "Token attention, Mid + Up 0-1": {backbone_parameters: 86.70, ms_per_step: 166}
  "Token attention, Mid + Up 0-2": {backbone_parameters: 88.44, ms_per_step: 192}
  "Token attention, Mid + Up 0-3": {backbone_parameters: 89.92, ms_per_step: 278}
  "Spatial attention, Mid": {backbone_parameters: 83.12, ms_per_step: 164}
  "Spatial attention, Mid + Up 0-1": {backbone_parameters: 88.08, ms_per_step: 338}
  "Spatial attention, Mid + Up 0-2": {backbone_parameters: 88.88}
  "Spatial attention, Mid + Up 0-3": {backbone_parameters: 89.08}
  "TCF, Mid": {backbone_parameters: 85.77, ms_per_step: 158}
  "TCF, Mid + Up 0-1": {backbone_parameters: 96.93, ms_per_step: 164}
  "TCF, Mid + Up 0-2": {backbone_parameters: 98.72, ms_per_step: 172}
  "TCF, Mid + Up 0-3": {backbone_parameters: 99.18, ms_per_step: 180}

eca_table11:
  "Baseline, 64": {psnr: 24.84, ssim: 0.804}
  "Baseline, 128": {psnr: 25.56, ssim: 0.829}
  "Baseline, 256": {psnr: 26.14, ssim: 0.795}
  "Full, 64": {psnr: 24.96, ssim: 0.792}
  "Full, 128": {psnr: 26.46, ssim: 0.864}
  "Full, 256": {psnr: 27.43, ssim: 0.874}
  "Full, 128 → 256": {psnr: 27.79, ssim: 0.887}

eca_table12:
  "MSE only": {psnr: 18.84, ssim: 0.783}
  "MSE + RGB": {psnr: 25.44, ssim: 0.758}
  "Full loss": {psnr: 25.98, ssim: 0.844}

glma_table1:
  "GLMA": {psnr: 23.91, ssim: 0.84, lpips_alex: 0.14}

glma_table2:
  "GLMA": {psnr: 24.87, ssim: 0.93, lpips_alex: 0.06}

glma_table3:
  "GLMA": {parameters: 1.9, gmacs: 9.02}

glma_table4:
  "No LFMBlock": {psnr: 22.81, ssim: 0.82}
  "No HFGBlock": {psnr: 22.95, ssim: 0.83}
  "No LFE": {psnr: 23.06, ssim: 0.83}
  "No MSFFN": {psnr: 23.12, ssim: 0.83}
  "No FMT": {psnr: 23.58, ssim: 0.84}
  "Full": {psnr: 23.91, ssim: 0.84}
