"""Monte Carlo studies: the design, its replications and their summary."""
