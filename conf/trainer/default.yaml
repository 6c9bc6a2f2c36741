# Arguments of Lightning's Trainer; add others with +trainer.NAME=VALUE.
accelerator: auto
devices: 1
num_nodes: 1
precision: auto   # bf16-mixed where the hardware has it, else 32-true
max_steps: 100000
accumulate_grad_batches: auto   # on a CPU, large batches go in parts to bound memory; elsewhere 1
gradient_clip_val: null
