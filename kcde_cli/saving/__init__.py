"""Saved fits: plain data in a zip file. docs/predicting.md describes the format."""
