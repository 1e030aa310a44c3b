"""Ways to choose the smoothing of a mass function, one in each file."""
