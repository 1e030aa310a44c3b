"""Known laws, from which studies draw their samples."""
