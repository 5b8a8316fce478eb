"""Fit every emulator of a spec, upstream first, and say what was done to its runs."""

from collections.abc import Iterator, Mapping
from dataclasses import replace

import numpy as np

from bayesnet.campaign import experiments
from bayesnet.compiler.replay import Model
from bayesnet.emulation.fitting import Wishes
from bayesnet.emulation.scatter import fit_internal
from bayesnet.emulation.surrogate import Surrogate
from bayesnet.errors import BayesnetError, listing
from bayesnet.numbers import rounded
from bayesnet.simulation.failures import regions
from bayesnet.simulation.ledger import Ledger, Record
from bayesnet.simulation.pool import Pool
from bayesnet.spec.graph import Spec
from bayesnet.spec.nodes import Emulator
from bayesnet.spec.sections.emulators import FEWEST_RUNS
from bayesnet.spec.sources import RunTable, Source
from bayesnet.threads import single_threaded

_TOLERATED_SHARE_FAILED = 0.1


def build(spec: Spec, pool: Pool, *, before: Source | None = None) -> Model:
    """Make whatever runs are missing. With `before`, only for the emulators that feed that one."""
    model = Model.of(spec, {})
    needed = spec.upstream(map(before.core, before.outputs)) if before else spec.nodes.values()
    wanted = {node.simulator for node in spec.of_type(Emulator, needed)} - {before}
    for source in (each for each in spec.sources if each in wanted):
        model = Model.of(spec, {**model.surrogates, source.name: _surrogate(model, source, pool)})
    return model


def _surrogate(model: Model, source: Source, pool: Pool) -> Surrogate:
    varied, repeat, notes = source.variation.table if source.variation else None, None, list[str]()
    if source.program:
        with experiments.ledger_of(model, source) as ledger:
            record = experiments.standard_runs(ledger, source, pool)
            used = record.where(record.labels != experiments.STRESS)
            table = RunTable(used.inputs[:, : len(source.arguments)], used.outputs)
            _require_enough(source, table, used, ledger)
            if source.variation and not varied:
                varied, repeat = experiments.varied_runs(model, source, ledger, table, pool)
        notes += [*ledger.notes, *_on_errors(record, ledger)]
    elif source.table:
        table = source.table
    else:
        raise BayesnetError(
            f"{source.name}: there are no runs yet. `bayesnet design` writes them to {source.path}; fill in their "
            "outputs"
        )
    with single_threaded():
        surrogate = _fit(model, source, table)
        if varied:
            surrogate = _with_internal(model, source, surrogate, varied, repeat)
    notes += _on_runs(source, table, surrogate)
    warnings = [*surrogate.warnings, *_on_failures(source, table)]
    if (
        source.program
        and not source.stochastic
        and (stress := record.where(record.labels == experiments.STRESS)).numbers.size
    ):
        warnings += _on_extremes(model, source, surrogate, stress)
    return replace(surrogate, notes=[f"{source.name}: {each}" for each in notes], warnings=warnings)


def _require_enough(source: Source, table: RunTable, record: Record, ledger: Ledger) -> None:
    finished = ~np.isnan(table.outputs).any(axis=1)
    if (distinct := len(np.unique(table.inputs[finished], axis=0))) < FEWEST_RUNS and not finished.all():
        raise BayesnetError(
            f"{source.name}: only {distinct} of its runs finished. In the first that failed, "
            f"{record.errors[~finished][0]}. The errors are in {ledger.table}"
        )
    if distinct < FEWEST_RUNS:
        raise BayesnetError(f"{source.name}: its inputs take only {distinct} values, so enter its outputs as a table")
    if source.transform == "log" and (table.outputs <= 0).any():
        raise BayesnetError(f"{source.name}: some outputs are 0 or less, and have no logarithm; remove 'transform'")


def _with_guide(model: Model, source: Source, output: str, columns: Mapping[str, np.ndarray]) -> np.ndarray:
    """The inputs of an output's surface: its own, and the best guess of any cheaper simulator."""
    inputs = [columns[name] for name in source.arguments]
    if source.cheaper:
        node = model.declared[source.cheaper[output]]
        assert isinstance(node, Emulator)
        theirs = _with_guide(model, node.simulator, node.output, columns)
        inputs.append(
            model.surrogates[node.simulator.name].centre(theirs, list(node.simulator.outputs).index(node.output))
        )
    return np.column_stack(inputs)


def _fit(model: Model, source: Source, table: RunTable) -> Surrogate:
    finished = (~np.isnan(table.outputs)).all(axis=1) if source.basis else (~np.isnan(table.outputs)).any(axis=1)
    inputs = table.inputs[finished]
    if len(np.unique(inputs, axis=0)) < FEWEST_RUNS:
        raise BayesnetError(f"{source.name}: fewer than {FEWEST_RUNS} runs have every output; set 'basis: false'")
    columns = dict(zip(source.arguments, inputs.T, strict=True))
    return Surrogate.fit(
        inputs,
        table.outputs[finished],
        Wishes(source.kernel, source.trend, source.transform, guided=bool(source.cheaper)),
        stochastic=source.stochastic,
        basis=source.basis,
        guides=[_with_guide(model, source, output, columns)[:, -1] for output in source.cheaper],
    )


def _with_internal(
    model: Model, source: Source, surrogate: Surrogate, table: RunTable, repeat: np.ndarray | None
) -> Surrogate:
    if repeat is None:  # in a user's table, the runs at each input come in the same order
        site = np.unique(table.inputs, axis=0, return_inverse=True)[1]
        order = np.argsort(site, kind="stable")
        repeat = np.empty_like(site)
        repeat[order] = np.arange(len(site)) - np.searchsorted(site[order], site[order])
    finished = ~np.isnan(table.outputs).any(axis=1)
    inputs = table.inputs[finished]
    if len(np.unique(inputs, axis=0)) < FEWEST_RUNS:
        raise BayesnetError(
            f"{source.name}: too few of the runs for its internal discrepancy finished; see their table"
        )
    columns = dict(zip(source.arguments, inputs.T, strict=True))
    standard = [
        surrogate.centre(_with_guide(model, source, output, columns), j) for j, output in enumerate(source.outputs)
    ]
    lost = [
        f"{(~finished).sum()} of the {len(finished)} runs for the internal discrepancy of '{source.name}' failed, so "
        "it may be understated."
    ]
    internal = fit_internal(inputs, table.outputs[finished] - np.transpose(standard), repeat[finished])
    return replace(surrogate, internal=internal, warnings=lost * (not finished.all()))


def _on_errors(record: Record, ledger: Ledger) -> Iterator[str]:
    failed, stress = np.isnan(record.outputs).any(axis=1), record.labels == experiments.STRESS
    for among, what in ((stress, "runs at extreme inputs"), (~stress, "runs")):
        if (lost := record.where(failed & among)).numbers.size:
            yield (
                f"{len(lost.numbers)} of {among.sum()} {what} failed and were left out. In run {lost.numbers[0]}, "
                f"{lost.errors[0].rstrip('.') or 'an output is missing'}. The errors are in {ledger.table.name}."
            )


def _on_extremes(model: Model, source: Source, surrogate: Surrogate, stress: Record) -> Iterator[str]:
    """The stress test was not fitted, so it shows what the design may have missed at its edges."""
    columns = dict(zip(source.arguments, stress.inputs.T, strict=False))
    for index, (output, left_out) in enumerate(zip(source.outputs, surrogate.validations, strict=True)):
        expected = surrogate.centre(_with_guide(model, source, output, columns), index)
        misses = np.nan_to_num(abs(stress.outputs[:, index] - expected))
        if misses.max() > max(left_out.actual.std(), 20 * left_out.rmse, 1e-9 * abs(left_out.actual).max()):
            worst = misses.argmax()
            place = ", ".join(f"{name} = {each[worst]:.6g}" for name, each in columns.items())
            yield (
                f"The emulator '{source.outputs[output]}' misses what the simulator does at an extreme: at {place} it "
                f"expects {rounded(expected[worst])}, and the simulator gave {rounded(stress.outputs[worst, index])}. "
                "If such inputs can occur, results that turn on them are wrong; raise 'design'."
            )
            return


def _on_failures(source: Source, table: RunTable) -> Iterator[str]:
    placed = ~np.isnan(table.inputs).any(axis=1)
    failed = np.isnan(table.outputs[placed]).any(axis=1)
    if found := regions(table.inputs[placed], failed, list(source.arguments)):
        yield (
            f"The runs of '{source.name}' fail in a region: {listing(found)}. The emulator has little to go on there, "
            "and the simulator may fail because something real changes. Mend it, or keep the inputs out of there."
        )
    elif failed.mean() > _TOLERATED_SHARE_FAILED and source.program:
        yield (
            f"{failed.sum()} of the {len(failed)} runs of '{source.name}' failed, in no clear region; see "
            f"{source.path.name if source.path else ''}."
        )


def _on_runs(source: Source, table: RunTable, surrogate: Surrogate) -> Iterator[str]:
    finished = ~np.isnan(table.outputs).all(axis=1)
    inputs, outputs = table.inputs[finished], table.outputs[finished]
    if constant := [name for name, each in zip(source.arguments, inputs.T, strict=True) if not np.ptp(each)]:
        yield f"The runs never vary {listing(constant)}, so the emulator ignores that."
    if constant := [
        name for name, each in zip(source.outputs, outputs.T, strict=True) if np.nanmin(each) == np.nanmax(each)
    ]:
        yield f"Every run gives the same {listing(constant)}, which is taken as constant."
    if not source.stochastic:
        distinct = np.unique(np.hstack([inputs, np.nan_to_num(outputs)]), axis=0)
        if len(distinct) < len(inputs):
            yield f"{len(inputs) - len(distinct)} runs repeat others exactly, and count once."
        if disagree := len(distinct) - len(np.unique(inputs, axis=0)):
            yield (
                f"{disagree} runs disagree with others at the same inputs. That scatter is taken as noise and averaged "
                "out; if it is real, set 'stochastic: true'."
            )
    if anchors := max(each.settings.anchors for each in surrogate.surfaces):
        yield f"Its {len(inputs):,} runs are many, so they are all fitted through {anchors:,} of them."
    if basis := surrogate.basis:
        spread = (np.log(basis.values) if basis.logged else basis.values).std(axis=0)
        left = np.max(basis.truncation / np.where(spread > 0, spread, np.inf))
        yield (
            f"Its {len(source.outputs)} outputs are emulated through {len(surrogate.surfaces)} components. What those "
            f"leave out, at most {left:.1%} of an output's sd, stays in the predictions."
        )
