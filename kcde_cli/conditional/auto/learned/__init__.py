"""The trend of `auto` when x is not one number: a Gaussian process and forests learn it."""
