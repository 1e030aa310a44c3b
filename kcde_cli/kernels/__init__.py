"""The kernels of both families. Each smooths one column."""
