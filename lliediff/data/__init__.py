"""Finding, pairing, splitting, darkening and cropping images."""
