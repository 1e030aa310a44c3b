"""The product-kernel estimator for several x columns, or for one that holds categories."""
