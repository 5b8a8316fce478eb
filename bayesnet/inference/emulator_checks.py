"""What validation says of each emulator, and the gate that keeps a bad one out of an analysis."""

from collections.abc import Iterator

import numpy as np
import pandas as pd

from bayesnet.compiler.replay import Model
from bayesnet.emulation.validation import LeaveOneOut
from bayesnet.errors import EmulatorError
from bayesnet.numbers import percent, rounded
from bayesnet.results import Check
from bayesnet.spec.sources import Source

_IMPRECISE = 0.5  # of the output's sd
_MOST_NAMED = 3


def validations(model: Model) -> dict[str, LeaveOneOut]:
    """By node."""
    return {node: result for _, node, result in _outputs(model)}


def _outputs(model: Model) -> Iterator[tuple[Source, str, LeaveOneOut]]:
    for source in (each for each in model.declared.sources if each.name in model.surrogates):
        for node, result in zip(source.outputs.values(), model.surrogates[source.name].validations, strict=True):
            yield source, node, result


def _more(source: Source) -> str:
    return "raise 'design'" if source.program else "add runs"


def _worst_miss(source: Source, result: LeaveOneOut) -> str:
    worst = result.wild[0] if len(result.wild) else result.surprises.argmax()
    pairs = zip(source.arguments, result.inputs[worst], strict=False)
    return (
        f"at {', '.join(f'{name} = {each:.6g}' for name, each in pairs)} the other runs suggest "
        f"{rounded(result.predicted[worst])} where the simulator gave {rounded(result.actual[worst])}, which is "
        f"{result.surprises[worst]:,.0f} standard deviations off. Check that run. If it is right, the output jumps or "
        f"turns sharply there: {_more(source)}, narrow the ranges, or emulate a smoother quantity and apply the jump "
        "in a formula."
    )


def _failure(model: Model, source: Source, node: str, result: LeaveOneOut) -> str | None:
    if result.is_overconfident:
        return (
            f"The emulator '{node}' is overconfident: its 95% intervals hold {percent(result.coverage)} of the "
            f"left-out runs, and {_worst_miss(source, result)}"
        )
    for figure, formula in source.accuracy.items():
        if (reached := getattr(result, figure)) > (wanted := model.declared.settle(formula) or 0):
            return (
                f"The emulator '{node}' misses its accuracy: its {figure} on left-out runs is {reached:.3g}, and the "
                f"spec allows {wanted:.3g}. To get there, {_more(source)}, narrow the ranges, or fix inputs that "
                "matter little."
            )
    return None


def _first_few(messages: list[str]) -> list[str]:
    more = len(messages) - _MOST_NAMED
    return messages[:_MOST_NAMED] + [f"The same holds for {more} more outputs."] * (more > 0)


def check(model: Model) -> Check:
    rows, failures, doubts = {}, [], []
    for source, node, result in _outputs(model):
        surrogate = model.surrogates[source.name]
        settings = surrogate.surfaces[0 if surrogate.basis else list(source.outputs.values()).index(node)].settings
        form = f"{settings.kernel}, {settings.trend}{', log' * settings.logged_output}"
        rows[node] = {
            "runs": len(result.actual),
            "form": f"{len(surrogate.surfaces)} components" if surrogate.basis else form,
            "rmse": result.rmse,
            "relative_rmse": result.relative_rmse,
            "coverage": result.coverage,
            "median": float(np.median(result.actual)),
        }
        if failure := _failure(model, source, node, result):
            failures.append(failure)
        elif len(result.wild):
            doubts.append(f"The emulator '{node}' is too sure of itself in one place: {_worst_miss(source, result)}")
        elif result.relative_rmse > _IMPRECISE:
            doubts.append(
                f"The emulator '{node}' is imprecise: it misses left-out runs by {result.relative_rmse:.0%} of the "
                "output's standard deviation. Its uncertainty is in the results; more runs would narrow it."
            )
    return Check(
        title="Emulators",
        reading=(
            "Each run is predicted from the others. Relative RMSE is over the output's sd; coverage is of 95% "
            "intervals."
        ),
        table=pd.DataFrame.from_dict(rows, orient="index").rename_axis("emulator"),
        warnings=[
            *_first_few(failures),
            *_first_few(doubts),
            *(w for s in model.surrogates.values() for w in s.warnings),
        ],
    )


def gate(model: Model) -> None:
    failures = [
        f"{failure} Until then, all that its {len(result.actual)} runs support is their median, "
        f"{rounded(float(np.median(result.actual)))}."
        for source, node, result in _outputs(model)
        if source.gate and (failure := _failure(model, source, node, result))
    ]
    if failures:
        advice = "The analysis is stopped. To go on regardless, under this warning, set 'gate: false' on the emulator."
        raise EmulatorError("\n".join([*_first_few(failures), advice]), check(model), validations(model))
