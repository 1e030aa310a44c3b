"""Tests a way of fitting on rows that it has not seen. docs/checking.md explains how."""
