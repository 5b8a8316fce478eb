"""An illustrative river-hydraulics simulator: the water level at a town, from a steady backwater profile.

The reach is invented. It has a trapezoidal channel between two floodplains, and narrows at a
bridge below the town. Run this file to write data/hydraulic_runs.csv again.
"""

from pathlib import Path

import numpy as np
import pandas as pd
from scipy.optimize import brentq
from scipy.stats import qmc

GRAVITY = 9.81  # m/s²
CUBIC_METRES_PER_THOUSAND_CUBIC_FEET = 28.3168
BED_SLOPE = 0.00025
BED_WIDTH, BANK_SLOPE, BANK_HEIGHT = 70.0, 2.0, 4.0  # m, horizontal over vertical, m
FLOODPLAIN_ROUGHNESS = 0.09  # Manning's n
FLOODPLAIN_WIDTH, WIDTH_AT_BRIDGE = 900.0, 250.0  # m
BRIDGE_AT, BRIDGE_REACH, TOWN_AT, STEP = 3_000.0, 600.0, 6_000.0, 100.0  # m upstream of the outlet


def section(depth: float, chainage: float, manning_n: float) -> tuple[float, float]:
    """The wetted area and the conveyance of a cross-section."""
    in_bank, over_bank = min(depth, BANK_HEIGHT), max(depth - BANK_HEIGHT, 0)
    channel = (BED_WIDTH + BANK_SLOPE * in_bank) * in_bank + (BED_WIDTH + 2 * BANK_SLOPE * in_bank) * over_bank
    perimeter = BED_WIDTH + 2 * in_bank * np.hypot(1, BANK_SLOPE)
    narrowing = np.exp(-(((chainage - BRIDGE_AT) / BRIDGE_REACH) ** 2))
    floodplain = over_bank * (FLOODPLAIN_WIDTH - narrowing * (FLOODPLAIN_WIDTH - WIDTH_AT_BRIDGE))
    conveyance = channel * (channel / perimeter) ** (2 / 3) / manning_n
    return channel + floodplain, conveyance + floodplain * over_bank ** (2 / 3) / FLOODPLAIN_ROUGHNESS


def stage(discharge: float, manning_n: float) -> float:
    """The depth at the town in metres, for a discharge in 1,000 ft³/s, by the standard step method."""
    flow = discharge * CUBIC_METRES_PER_THOUSAND_CUBIC_FEET

    def head(depth: float, chainage: float, side: int, less: float = 0) -> float:
        """The energy head, carried half a step upstream (side 1) or downstream (side -1)."""
        area, conveyance = section(depth, chainage, manning_n)
        friction = side * STEP / 2 * (flow / conveyance) ** 2
        return BED_SLOPE * chainage + depth + (flow / area) ** 2 / (2 * GRAVITY) + friction - less

    depth = brentq(lambda y: section(y, 0, manning_n)[1] * BED_SLOPE**0.5 - flow, 0.01, 40)
    for chainage in np.arange(0, TOWN_AT, STEP):
        depth = brentq(head, 0.8 * depth, 1.5 * depth, args=(chainage + STEP, -1, head(depth, chainage, 1)))
    return depth


if __name__ == "__main__":
    unit = qmc.LatinHypercube(2, optimization="random-cd", rng=1).random(60)
    runs = pd.DataFrame({"discharge": (1.2 + 16.5 * unit[:, 0]) ** 2, "manning_n": 0.025 + 0.025 * unit[:, 1]})
    runs = runs.round({"discharge": 1, "manning_n": 4}).sort_values("discharge")
    runs["stage"] = [round(stage(*run), 4) for run in runs.itertuples(index=False)]
    runs.to_csv(Path(__file__).parent / "data" / "hydraulic_runs.csv", index=False)
