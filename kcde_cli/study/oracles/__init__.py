"""Bandwidths chosen with the true model in hand: yardsticks for the selectors."""
