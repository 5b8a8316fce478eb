"""Fit every emulator of a spec, upstream first."""

from dataclasses import replace

import numpy as np

from bayesnet.campaign import experiments, remarks
from bayesnet.campaign.guides import with_guide
from bayesnet.compiler.replay import Model
from bayesnet.emulation.fitting import Wishes
from bayesnet.emulation.scatter import fit_internal
from bayesnet.emulation.surrogate import Surrogate
from bayesnet.errors import BayesnetError
from bayesnet.simulation.ledger import Ledger, Record
from bayesnet.simulation.pool import Pool
from bayesnet.spec.graph import Spec
from bayesnet.spec.nodes import Emulator
from bayesnet.spec.sections.emulators import FEWEST_RUNS
from bayesnet.spec.sources import RunTable, Source
from bayesnet.threads import single_threaded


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
        notes += [*ledger.notes, *remarks.on_errors(record, ledger)]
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
    notes += remarks.on_runs(source, table, surrogate)
    warnings = [*surrogate.warnings, *remarks.on_failures(source, table)]
    if (
        source.program
        and not source.stochastic
        and (stress := record.where(record.labels == experiments.STRESS)).numbers.size
    ):
        warnings += remarks.on_extremes(model, source, surrogate, stress)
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
        guides=[with_guide(model, source, output, columns)[:, -1] for output in source.cheaper],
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
        surrogate.centre(with_guide(model, source, output, columns), j) for j, output in enumerate(source.outputs)
    ]
    lost = [
        f"{(~finished).sum()} of the {len(finished)} runs for the internal discrepancy of '{source.name}' failed, so "
        "it may be understated."
    ]
    internal = fit_internal(inputs, table.outputs[finished] - np.transpose(standard), repeat[finished])
    return replace(surrogate, internal=internal, warnings=lost * (not finished.all()))
