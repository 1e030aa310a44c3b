"""Associated-kernel estimators of a mass function, after Belaid et al."""
