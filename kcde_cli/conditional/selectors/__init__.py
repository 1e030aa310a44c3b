"""Bandwidth selectors and oracles, a file for each."""
