"""A regular package, so that one of this name from another library cannot hide it."""
