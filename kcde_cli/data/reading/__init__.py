"""Reads a user's table from a file, as people and spreadsheets save it."""
