"""Users' data: typed columns, samples, leaving rows out, and reading them from files."""
