"""Kernel estimators of a conditional density f(y | x), after Bounab (2018)."""
