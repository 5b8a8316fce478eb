"""What a user should know of an emulator's runs: failures, repeats, and what was approximated."""

from collections.abc import Iterator

import numpy as np

from bayesnet.campaign import experiments
from bayesnet.campaign.guides import with_guide
from bayesnet.compiler.replay import Model
from bayesnet.emulation.surrogate import Surrogate
from bayesnet.errors import listing
from bayesnet.numbers import rounded
from bayesnet.simulation.failures import regions
from bayesnet.simulation.ledger import Ledger, Record
from bayesnet.spec.sources import RunTable, Source

_TOLERATED_SHARE_FAILED = 0.1


def on_errors(record: Record, ledger: Ledger) -> Iterator[str]:
    failed, stress = np.isnan(record.outputs).any(axis=1), record.labels == experiments.STRESS
    for among, what in ((stress, "runs at extreme inputs"), (~stress, "runs")):
        if (lost := record.where(failed & among)).numbers.size:
            yield (
                f"{len(lost.numbers)} of {among.sum()} {what} failed and were left out. In run {lost.numbers[0]}, "
                f"{lost.errors[0].rstrip('.') or 'an output is missing'}. The errors are in {ledger.table.name}."
            )


def on_extremes(model: Model, source: Source, surrogate: Surrogate, stress: Record) -> Iterator[str]:
    """The stress test was not fitted, so it shows what the design may have missed at its edges."""
    columns = dict(zip(source.arguments, stress.inputs.T, strict=False))
    for index, (output, left_out) in enumerate(zip(source.outputs, surrogate.validations, strict=True)):
        expected = surrogate.centre(with_guide(model, source, output, columns), index)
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


def on_failures(source: Source, table: RunTable) -> Iterator[str]:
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


def on_runs(source: Source, table: RunTable, surrogate: Surrogate) -> Iterator[str]:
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
