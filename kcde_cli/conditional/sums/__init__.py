"""Kernel sums: pair by pair on few rows, and through boxes of rows on many."""
