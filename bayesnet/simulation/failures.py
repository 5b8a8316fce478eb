"""Where a simulator fails."""

from collections.abc import Sequence

import numpy as np
from scipy import special

from bayesnet.trees import leaves

_FEWEST_FAILURES = 3


def regions(inputs: np.ndarray, failed: np.ndarray, names: Sequence[str]) -> list[str]:
    """The boxes in which failures gather beyond what chance would give, in words."""
    if not _FEWEST_FAILURES <= failed.sum() < len(failed):
        return []
    found, spans = [], np.ptp(inputs, axis=0)
    for inside, box in leaves(
        inputs, failed, max_depth=3, min_samples_leaf=2, min_impurity_decrease=0.1 * failed.mean()
    ):
        limits = [
            f"{names[column]} {sign} {cut:.{3 + int(np.log10(abs(cut) / spans[column] + 1))}g}"
            for column, ends in box.items()
            for sign, cut in zip("><", ends, strict=True)
            if np.isfinite(cut)
        ]
        hits, count = int(failed[inside].sum()), int(inside.sum())
        # The chance of so many in a box of this size, allowing for the boxes that were searched.
        chance = special.bdtrc(hits - 1, count, failed.mean()) if hits else 1.0
        if limits and hits >= max(_FEWEST_FAILURES, count / 2) and chance * (4 * len(names)) ** len(limits) < 0.1:
            found.append(f"{hits} of the {count} runs with {' and '.join(limits)}")
    return found
