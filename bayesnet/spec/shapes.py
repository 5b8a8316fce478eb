"""Work out the dimensions of every node, and settle what each operation along one works on."""

from collections.abc import Iterator
from dataclasses import replace

import numpy as np

from bayesnet.arrays import Shaping
from bayesnet.errors import Fault, listing, suggestion
from bayesnet.spec.dates import as_days, day_comes_first, is_date, read_date
from bayesnet.spec.dimensions import Along, Cells, Dims, size_of
from bayesnet.spec.formula import Expression, Formula, Label
from bayesnet.spec.graph import Spec, dims_of
from bayesnet.spec.nodes import Computed, Constraint, Criterion, Node, Random, Role, Rowed
from bayesnet.spec.states import States
from bayesnet.spec.system import TIME, Series, Stock, series_of

MOST_CELLS = 1_000_000
_OVER_ALL = ("sum", "mean", "min", "max")


class ShapeError(Exception):
    pass


def _position(spec: Spec, dim: str, formula: Formula) -> int:
    labels, first = spec.coords[dim], formula.steps[0]
    if isinstance(first, Label) and len(formula.steps) == 1:
        wanted: object = first.label
    elif (wanted := spec.settle_now(formula)) is None:
        raise ShapeError(
            f"{dim}={formula.text} must be a label or a constant; to pick by a node, sum x * ({dim} == node)"
        )
    elif (
        near := np.flatnonzero(abs(labels.values - wanted) <= 1e-9 * np.ptp(labels.values) * (not labels.are_text))
    ).size:
        return int(near[0])
    if (position := labels.find(formula.text if isinstance(wanted, float) else wanted)) is None:
        raise ShapeError(f"{formula.text} is not a label of {dim}; {suggestion(wanted, labels.labels)}")
    return position


def _dim_with_label(spec: Spec, dims: Dims, formula: Formula) -> str:
    having, refusal = [], None
    for dim in dims:
        try:
            _position(spec, dim, formula)
            having.append(dim)
        except ShapeError as error:
            refusal = error
    if len(having) > 1:
        raise ShapeError(
            f"{listing(having)} each have the label {formula.text}; write at(x, {having[0]}={formula.text})"
        )
    if not having:
        raise refusal if refusal and len(dims) == 1 else ShapeError(f"{formula.text} is no label of {listing(dims)}")
    return having[0]


def _days_between(dates: States) -> np.ndarray:
    try:
        day_first = day_comes_first(dates.labels)
        return np.diff([as_days(read_date(each, day_first)) for each in dates.labels])
    except ValueError as error:
        raise ShapeError(str(error)) from None


def _settled(spec: Spec, along: Along, dims: Dims) -> Along | Cells:
    function, settings = along.function, dict(along.settings)
    shown = along.text.split("(")[0] if along.text.endswith(")") else "a label"
    if not dims:
        raise ShapeError(f"{shown} of one value has no dimension to work along, and formulas never reduce over draws")
    if function in ("at", "until"):
        picks = {
            key if key.isidentifier() else _dim_with_label(spec, dims, each): each for key, each in settings.items()
        }
        over, settings = tuple(picks), {}
    else:
        numeric = tuple(dim for dim in dims if not spec.coords[dim].are_text)
        over = along.over or (dims if function in _OVER_ALL or len(dims) == 1 else numeric * (len(numeric) == 1))
    if not over:
        raise ShapeError(f"say which dimension {shown} works along, as in over={dims[-1]}")
    if missing := [dim for dim in over if dim not in dims]:
        raise ShapeError(f"{along.argument.text} has no dimension '{missing[0]}'; {suggestion(missing[0], dims)}")
    if len(over) > 1 and function not in (*_OVER_ALL, "at", "until"):
        raise ShapeError(f"{shown} works along one dimension")
    axes, first = {dim: spec.coords[dim] for dim in over}, spec.coords[over[0]]
    if (
        function not in (*_OVER_ALL, "at", "mix", "relabel")
        and not first.are_text
        and (np.diff(first.values) <= 0).any()
    ):
        raise ShapeError(f"the labels of {over[0]} do not rise, so {shown} has no order to follow; sort them")
    if function not in (*_OVER_ALL, "at", "mix", "relabel") and first.are_text and all(map(is_date, first.labels)):
        gaps = _days_between(first)
        if (gaps <= 0).any():
            raise ShapeError(f"the dates of {over[0]} do not rise, so {shown} has no order to follow; sort them")
        if function == "elapsed" and not np.isin(gaps, (365, 366)).all():
            raise ShapeError(
                f"the dates of {over[0]} are not a year apart, so the rate's period is unclear; give the years since "
                "the start as a constant, and write x / (1 + rate) ** years"
            )
    if function == "integral" and (first.are_text or len(first) < 2):
        raise ShapeError(f"an integral needs two or more numbers for the labels of {over[0]}; use sum")
    if function == "elapsed":
        return Cells(
            f"time since the first {over[0]}",
            np.arange(len(first)) * 1.0 if first.are_text else first.values - first.values[0],
            over,
        )
    positions: tuple[int, ...] = ()
    if function in ("at", "until"):
        positions = tuple(_position(spec, dim, each) for dim, each in picks.items())
    elif function == "final":
        function, positions = "at", (len(first) - 1,)
    elif function == "relabel":
        new = str(settings["to"].bare_name) if "to" in settings else ""
        if spec.coords.get(new) != first or new in dims:
            raise ShapeError(f"write relabel(x, to=DIMENSION), with a new dimension that has the labels of {over[0]}")
        return replace(along, axes=axes, kept=(new,), settings={})
    elif function in ("lag", "roll"):
        steps = spec.settle_now(settings.pop("steps", Formula.of_number(1)))
        if steps is None or steps % 1 or ("fill" in settings and spec.settle_now(settings["fill"]) is None):
            raise ShapeError(f"{function} takes a whole number of steps, and one number or constant to fill with")
        positions = (int(np.clip(steps, -len(first), len(first)) if function == "lag" else steps % len(first)),)
    return replace(along, function=function, axes=axes, positions=positions, settings=settings)


def _used_up(before: Along, after: Expression) -> list[Formula]:
    """The settings that have become positions."""
    return [each for key, each in before.settings.items() if key not in getattr(after, "settings", ())]


def _settle_members(spec: Spec, node: str, series: Series, found: dict[str, Dims]) -> None:
    """Inside a dynamic model there is only the present, so nothing runs over time."""
    system = series.system

    def dims_in(expression: Expression) -> Dims:
        every = (dim for name in expression.names for dim in system.dims.get(name, found.get(name, ())))
        inherited = tuple(dim for dim in dict.fromkeys(every) if dim != TIME)
        return expression.dims_from(inherited) if isinstance(expression, Shaping) else inherited

    new = [name for name in series.members if name not in system.dims]
    for name in new:
        member = system.members[name]
        if isinstance(along := member.expression, Along):
            if not dims_in(along.argument):
                raise ShapeError(
                    f"{along.text} has no dimension to work along, since a flow sees only the present; for the past, "
                    "use a stock or a delay, and to discount, divide by (1 + rate) ** time"
                )
            member = replace(member, expression=_settled(spec, along, dims_in(along.argument)))
            spec.build_in(node, _used_up(along, member.expression))
        system.members[name] = member
        system.dims[name] = tuple(dict.fromkeys([*member.dims, *dims_in(member.expression)]))
    for name, stock in ((name, each) for name in new if isinstance(each := system.members[name], Stock)):
        needed = [*system.dims[name], *dims_in(stock.change), *(dims_in(stock.noise) if stock.noise else ())]
        if extra := [dim for dim in needed if dim not in system.dims[name]]:
            own = name.removeprefix(f"{system.name}.").partition(".")[0]
            raise ShapeError(f"'{own}' varies over {extra[0]}; give it 'dims: [{', '.join(dict.fromkeys(needed))}]'")
        if stock.shocks:  # each cell has its own noise, along the dimensions of `initial` too
            system.members[name] = replace(stock, dims=system.dims[name])
            dims = found[stock.shocks] = (system.steps_dim, *system.dims[name])
            spec.nodes[stock.shocks] = replace(spec[stock.shocks], dims=dims)
            _check(spec, spec[stock.shocks], dims, (), flexible=False)


def _check(spec: Spec, node: Node, dims: Dims, inherited: Dims, flexible: bool) -> None:
    extra = [dim for dim in inherited if dim not in node.dims]
    if (cells := size_of(spec.axes(dims))) > MOST_CELLS:
        raise ShapeError(f"{' × '.join(dims)} make {cells:,} values, and the limit for a node is {MOST_CELLS:,}")
    if isinstance(node, Criterion) and dims:
        raise ShapeError(
            f"a criterion is one number, but this varies over {listing(dims)}; write sum(...) or mean(...)"
        )
    if isinstance(node, Constraint) and dims:
        raise ShapeError(f"this varies over {listing(dims)}; write min(...) if it must hold everywhere, or sum it up")
    if isinstance(node, Rowed):
        if unplaced := [dim for dim in inherited if dim not in node.at]:
            raise ShapeError(
                f"what is measured varies over {listing(unplaced)}, so say where each row lies, as in "
                f"'at: {{{unplaced[0]}: {'LABEL' if node.role is Role.STUDY else 'COLUMN'}}}', or reduce it"
            )
        if idle := [dim for dim in node.at if dim not in inherited]:
            raise ShapeError(f"what is measured does not vary over {idle[0]}, so 'at' does nothing; give it dims")
    elif extra and not flexible and (node.dims or (isinstance(node, Random) and node.role is Role.PARAMETER)):
        raise ShapeError(f"this also varies over {listing(extra)}; write 'dims: [{', '.join(dims)}]'")


def settle(spec: Spec, flexible: set[str]) -> Iterator[Fault]:
    """`flexible` nodes take the dimensions of what they are wired to. Below a fault, nodes are passed over."""
    found: dict[str, Dims] = {}
    for node in spec.upstream(spec.nodes):
        if not all(name in found for name in node.inputs):
            continue
        try:
            if isinstance(node, Computed) and isinstance(along := node.expression, Along):
                dims = tuple(dict.fromkeys(dim for name in along.argument.names for dim in found[name]))
                node = spec.nodes[node.name] = replace(node, expression=(settled := _settled(spec, along, dims)))
                spec.build_in(node.name, _used_up(along, settled))
                if isinstance(settled, Along) and settled.function == "until":
                    for name, labels, stop in zip(
                        settled.shortened, settled.axes.values(), settled.positions, strict=True
                    ):
                        spec.coords[name] = States(labels.labels[: stop + 1])
            if series := series_of(node):
                _settle_members(spec, node.name, series, found)
            inherited = tuple(dict.fromkeys(dim for name in node.inputs for dim in found[name]))
            if chance := getattr(node, "of_chance", None):
                inherited = found.get(chance, inherited)
            dims = dims_of(node, found)
            _check(
                spec,
                node,
                dims,
                () if getattr(getattr(node, "expression", None), "dims_from", None) else inherited,
                node.name in flexible,
            )
            found[node.name] = dims
        except ShapeError as error:
            yield Fault(node.location, node.owner or node.name, str(error))
