"""Everything that uses Lightning, Hydra or W&B."""
