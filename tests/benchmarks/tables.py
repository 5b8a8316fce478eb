"""Tables as the docs show them, printed row by row."""

import resource


def row(*cells):
    print(f"| {' | '.join(map(str, cells))} |", flush=True)


def table(*headers):
    print()
    row(*headers)
    print("|---" * len(headers) + "|")


def missed(**aims):
    """The names of the aims that are not met."""
    return ", ".join(name.replace("_", " ") for name, is_met in aims.items() if not is_met) or "none"


def peak_memory():
    return f"{resource.getrusage(resource.RUSAGE_SELF).ru_maxrss / 1e6:.1f} GB"
