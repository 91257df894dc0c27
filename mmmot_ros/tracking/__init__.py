"""The probabilistic tracker. It needs NumPy and Numba alone."""
