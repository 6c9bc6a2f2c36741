"""Image quality metrics, and the results file that holds them."""
