"""Turns a YAML config into a study's design."""
