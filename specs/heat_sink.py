"""An invented heat sink, standing in for a slow simulator."""

from scipy.optimize import brentq


def temperature(conductance: float, power: float, fins: int) -> float:
    """In °C, where convection and radiation together carry off the power."""

    def surplus(rise: float) -> float:
        return power - conductance * fins**0.6 * rise**1.1 / 4 - 2e-9 * fins**0.3 * ((293 + rise) ** 4 - 293**4)

    return 20 + brentq(surplus, 0, 1_000)
