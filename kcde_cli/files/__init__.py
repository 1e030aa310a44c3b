"""Reading and writing: configs, users' data, printed tables and results."""
