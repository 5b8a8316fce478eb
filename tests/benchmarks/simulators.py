"""Test functions for emulators, each on the unit cube. Most are standard in the literature."""

import numpy as np


def _scaled(unit, *bounds):
    return [low + (high - low) * column for column, (low, high) in zip(unit.T, bounds, strict=True)]


def borehole(unit):
    rw, r, tu, hu, tl, hl, length, kw = _scaled(
        unit,
        (0.05, 0.15),
        (100, 50000),
        (63070, 115600),
        (990, 1110),
        (63.1, 116),
        (700, 820),
        (1120, 1680),
        (9855, 12045),
    )
    spread = np.log(r / rw)
    return 2 * np.pi * tu * (hu - hl) / (spread * (1 + 2 * length * tu / (spread * rw**2 * kw) + tu / tl))


def piston(unit):
    mass, area, volume, spring, pressure, ambient, gas = _scaled(
        unit, (30, 60), (0.005, 0.02), (0.002, 0.01), (1000, 5000), (90000, 110000), (290, 296), (340, 360)
    )
    force = pressure * area + 19.62 * mass - spring * volume / area
    held = pressure * volume * ambient / gas
    swept = area / (2 * spring) * (np.sqrt(force**2 + 4 * spring * held) - force)
    return 2 * np.pi * np.sqrt(mass / (spring + area**2 * held / swept**2))


def otl(unit):
    rb1, rb2, rf, rc1, rc2, gain = _scaled(unit, (50, 150), (25, 70), (0.5, 3), (1.2, 2.5), (0.25, 1.2), (50, 300))
    load = gain * (rc2 + 9)
    return ((12 * rb2 / (rb1 + rb2) + 0.74) * load + 11.35 * rf + 0.74 * rf * load / rc1) / (load + rf)


def ishigami(unit):
    a, b, c = (2 * np.pi * (unit - 0.5)).T
    return np.sin(a) + 7 * np.sin(b) ** 2 + 0.1 * c**4 * np.sin(a)


def kinked(unit):
    return np.maximum(unit[:, 0] + 0.5 * unit[:, 1] - 0.8, 0) + abs(unit[:, 2] - 0.4) * unit[:, 3]


def friedman(unit):
    a, b, c, d, e = unit.T[:5]
    return 10 * np.sin(np.pi * a * b) + 20 * (c - 0.5) ** 2 + 10 * d + 5 * e


def wing(unit):
    area, fuel, aspect, sweep, pressure, taper, thickness, load, gross, paint = _scaled(
        unit,
        (150, 200),
        (220, 300),
        (6, 10),
        (-10, 10),
        (16, 45),
        (0.5, 1),
        (0.08, 0.18),
        (2.5, 6),
        (1700, 2500),
        (0.025, 0.08),
    )
    cosine = np.cos(np.radians(sweep))
    shape = (aspect / cosine**2) ** 0.6 * taper**0.04 * (100 * thickness / cosine) ** -0.3
    return 0.036 * area**0.758 * fuel**0.0035 * pressure**0.006 * shape * (load * gross) ** 0.49 + area * paint


def robot_arm(unit):
    angles, lengths = np.cumsum(2 * np.pi * unit[:, :4], axis=1), unit[:, 4:]
    return abs(np.sum(lengths * np.exp(1j * angles), axis=1))


def franke(unit):
    x, y = 9 * unit.T
    hills = 0.75 * np.exp(-((x - 2) ** 2 + (y - 2) ** 2) / 4) + 0.75 * np.exp(-((x + 1) ** 2) / 49 - (y + 1) / 10)
    return hills + 0.5 * np.exp(-((x - 7) ** 2 + (y - 3) ** 2) / 4) - 0.2 * np.exp(-((x - 4) ** 2) - (y - 7) ** 2)


def epidemic(unit):
    """The peak of an SIR epidemic."""
    contact, recovery, immune = _scaled(unit, (0.1, 0.8), (0.1, 0.3), (0, 0.4))
    growth = np.maximum(contact / recovery * (1 - immune), 1)
    return (1 - immune) * (1 - (1 + np.log(growth)) / growth)


def column(unit):
    """The safety margin of a short column."""
    strength, moment, load, width, height = _scaled(unit, (3, 7), (1200, 2800), (300, 700), (5, 15), (15, 25))
    return 1 - 4 * moment / (width * height**2 * strength) - (load / (width * height * strength)) ** 2


def hartmann(unit):
    steepness = np.array([[3, 10, 30], [0.1, 10, 35], [3, 10, 30], [0.1, 10, 35]])
    centres = np.array([[3689, 1170, 2673], [4699, 4387, 7470], [1091, 8732, 5547], [381, 5743, 8828]]) / 1e4
    return -np.exp(-np.sum(steepness * (unit[:, None] - centres) ** 2, axis=2)) @ [1, 1.2, 3, 3.2]


# By their number of inputs. The method was developed on the first set, and only measured on the second.
TUNED_ON = {borehole: 8, piston: 7, otl: 6, ishigami: 3, kinked: 4, wing: 10}
UNSEEN = {friedman: 8, column: 5, hartmann: 3, robot_arm: 8, franke: 2, epidemic: 3}
