"""Sensitivity analysis, and exploration under deep uncertainty."""
