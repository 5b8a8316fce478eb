"""A NumPy black box for python.yaml."""

import numpy as np


def remaining(rate, days):
    return 100 * np.exp(-rate * days)
