"""Search, interpolation and sampling, which know nothing of kernels."""
