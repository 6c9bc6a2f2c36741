# What every data set shares.
root: null
batch_size: 8              # over all devices and accumulated batches
crop_size: [256]           # one size a stage; never more than the photos' shorter side
crop_switch: []            # the share of the run at which each later stage starts
rotate: true               # quarter turns; flips are always on
validation_fraction: 0.1   # of the training set, in whole scenes; with 0 the last weights are kept
test_fraction: 0.2         # held out in whole scenes, only where the folder has no test split
split_seed: 0
limit: null                # at most this many pairs from each split, for quick checks
longest_side: 1024         # photos that are darkened synthetically are first shrunk to this
cache_gb: 4.0              # decoded images beyond this are read from disk again
workers: null              # null: none on a CPU, four beside a GPU

# Shares of the training samples that are varied.
zoom_out: 0.0              # cut from a shrunken frame, which shows how bright the whole scene is
mosaic: 0.0                # pieced together from all over the frame: shows the same, and keeps the noise as it is
well_lit: 0.0              # the reference is its own input
synthetic: 0.0             # the input is made from the reference by the camera model
relit: 0.0                 # a real input, with its exposure changed
extra_photos_dir: null     # more well-lit photos, which serve half of the well-lit and synthetic samples

camera:
  stops: [3.0, 6.0]            # underexposure
  photons: [2000.0, 20000.0]   # electrons at white: sets the shot noise
  read_noise: [0.5, 3.0]       # electrons
  uneven_light: 0.0            # shares of the samples with these effects
  lamps: 0.0
  jpeg: 0.0
  night_sky: 0.0               # a smooth, nearly black sky, in the reference too
  blotches: 0.0                # noise that a camera's processing has smeared
  backlight: 0.0               # a bright sky, for which the shot is exposed; it replaces stops, uneven light and night
