"""Gaussian processes: their kernels, conditioning, draws of whole functions, and emulators fitted to runs."""
