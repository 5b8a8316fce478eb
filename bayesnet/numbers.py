"""Numbers as people read them: with no more digits than their error supports."""

import math


def rounded(value: float, error: float | None = None) -> str:
    """To the place of the error's leading digit, or with no error to four significant digits."""
    if not math.isfinite(value):
        return "–" if math.isnan(value) else str(value).replace("inf", "∞")
    size = math.floor(math.log10(abs(value))) if value else 0
    is_estimate = error is not None and math.isfinite(error) and error > 0
    if error and is_estimate:
        place = max(math.floor(math.log10(error / 2)), size - 6 if value else -300)
        value = value if size >= place - 1 else 0.0
    else:
        place = size - 3 if error is None else size - 6
        place = min(place, 0) if size < 10 else place
    if (value and not -7 < size < 12) or (not value and place < -8):
        return f"{value:.{max(size - place, 0)}e}" if value else "0"
    text = f"{round(value, -place) + 0.0:,.{max(-place, 0)}f}"
    return text if is_estimate or "." not in text else text.rstrip("0").rstrip(".")


def with_error(value: float, error: float) -> str:
    return f"{rounded(value, error)} ± {rounded(error, error)}" if error > 0 else rounded(value, error)


def percent(share: float) -> str:
    if math.isnan(share):
        return "–"
    return "<1%" if 0 < share < 0.005 else ">99%" if 0.995 <= share < 1 else f"{share:.0%}"
