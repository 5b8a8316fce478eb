"""Designs, and running other people's simulators."""
