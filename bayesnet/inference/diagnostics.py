"""ArviZ's diagnostics on plain arrays. It takes half a second to import, which a fit with no data is spared."""

from typing import Any


def arviz() -> Any:
    from arviz_stats.base import array_stats

    return array_stats
