"""Notice trouble while the graph is replayed: emulators beyond their runs, and formulas that give NaN."""

from collections import defaultdict
from collections.abc import Iterable
from dataclasses import dataclass, field

import numpy as np

from bayesnet.arrays import NUMPY, Named, Values, apply, evaluate
from bayesnet.compiler.replay import Model
from bayesnet.spec.interpolation import Lookup
from bayesnet.spec.nodes import GUIDE, Node, Random, Surface

TOLERATED_SHARE_OUTSIDE = 0.001


def first_not_finite(order: Iterable[Node], values: Values, target: str | None = None) -> str | None:
    """Say where NaN or an infinity begins, and at which inputs. With a target, only where it spoils that."""
    for node in order:
        value = values.get(node.name)
        if value is None or (np.ndim(value.data) == 0 and np.isinf(value.data) and node.name != target):
            continue  # an infinite constant is a limit that was meant
        wrong = Named(~np.isfinite(value.data), value.dims)
        if target:
            wrong = apply(lambda here, there: here & ~np.isfinite(there), wrong, values[target])
        if not wrong.data.any():
            continue
        index = np.unravel_index(np.argmax(wrong.data), wrong.data.shape)
        at = {
            name: np.broadcast_to(values[name].over(wrong.dims), wrong.data.shape)[index]
            for name in (node.name, *node.inputs)
            if name in values and set(values[name].dims) <= set(wrong.dims)
        }
        result = at.pop(node.name)
        where = " where " + ", ".join(f"{name} = {each:.4g}" for name, each in at.items()) if at else ""
        rules = node.distribution.complaints(at) if isinstance(node, Random) else ()
        broken = next((f" ({message})" for message, _ in rules), "")
        return f"'{node.name}' ({node.definition}) gives {'NaN' if np.isnan(result) else result}{where}{broken}"
    return None


@dataclass
class Watch:
    model: Model
    not_finite: dict[str, str] = field(default_factory=dict)  # by the node that was asked for
    moved: set[str] = field(default_factory=set)  # calibrated parameters below a node that was set
    _beyond_tables: dict[str, str] = field(default_factory=dict)
    _seen: dict[str, list[tuple[int, np.ndarray, np.ndarray, np.ndarray]]] = field(
        default_factory=lambda: defaultdict(list)
    )

    def inputs_of(self, name: str, arguments: Iterable[np.ndarray]) -> None:
        if emulator := self.model.emulators.get(name):
            flat = [np.ravel(each) for each in arguments]
            shares = [emulator.outside(column, each).mean() for column, each in enumerate(flat)]
            extremes = [[reduce.reduce(each) for each in flat] for reduce in (np.fmin, np.fmax)]
            self._seen[name].append((max(map(len, flat)), np.array(shares), *np.array(extremes)))  # type: ignore[arg-type]

    def look_ups(self, order: Iterable[Node], values: Values) -> None:
        for node in order:
            table = getattr(node, "expression", None)
            if isinstance(table, Lookup) and not table.outside:
                asked = evaluate(NUMPY, table.argument, values).data
                if np.mean((asked < table.xs[0]) | (asked > table.xs[-1])) > TOLERATED_SHARE_OUTSIDE:
                    self._beyond_tables[node.name] = (
                        f"The look-up table '{node.name}' is used beyond its points: they run from {table.xs[0]:.4g} "
                        f"to {table.xs[-1]:.4g}, and its ends were held. Add points, or set 'outside' to hold or "
                        "extend."
                    )

    def warnings(self) -> list[str]:
        moved = [
            f"'{name}' was calibrated under other values of the nodes that are now set above it. It has been moved "
            "with them, keeping its quantile. To try another prior, change the spec and fit again."
            for name in sorted(self.moved)
        ]
        return [*self.extrapolations("in prediction"), *self._beyond_tables.values(), *moved]

    def extrapolations(self, during: str) -> list[str]:
        found = []
        for name, seen in sorted(self._seen.items()):
            node, axes = self.model.spec[name], self.model.emulators[name].axes
            assert isinstance(node, Surface)
            sizes, shares, lows, highs = map(np.array, zip(*seen, strict=True))
            for column, (argument, share) in enumerate(zip(node.arguments, sizes @ shares / sizes.sum(), strict=True)):
                if share > TOLERATED_SHARE_OUTSIDE and argument != GUIDE:
                    low, high = axes.lower[column], axes.upper[column]
                    found.append(
                        f"The emulator '{node.simulator.name}' is used outside its runs of '{argument}' {during}: "
                        f"{share:.1%} of the values lie beyond {low:.4g} to {high:.4g} (they span "
                        f"{lows[:, column].min():.4g} to {highs[:, column].max():.4g}). Add runs there, or narrow the "
                        "input."
                    )
        return list(dict.fromkeys(found))
