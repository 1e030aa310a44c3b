"""The estimate of `auto`: a cross-validated blend, of each margin and then of their joint law."""
