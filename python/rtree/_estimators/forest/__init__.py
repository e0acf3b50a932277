"""Random forests. The core grows the trees; this package plans their samples and scores them."""
