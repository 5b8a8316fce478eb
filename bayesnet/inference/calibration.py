"""Fit all the data: the independent parts apart, and the cut observations after the others."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field, replace
from importlib.metadata import version

import numpy as np
from scipy.special import softmax

from bayesnet.arrays import DRAW, REPEAT, Named
from bayesnet.compiler import step_error
from bayesnet.compiler.density import FromDraws, chunks, log_likelihoods
from bayesnet.compiler.forward import Forward
from bayesnet.compiler.likelihood import Likelihood
from bayesnet.compiler.noise import Selection, stream
from bayesnet.compiler.parts import FEWEST_SITES, Part, independent_sets
from bayesnet.compiler.posterior import Posterior, Sites
from bayesnet.compiler.replay import Model
from bayesnet.compiler.watch import Watch
from bayesnet.inference import cut, rivals
from bayesnet.inference.approximation import MOST_INTERPOLATION_ERROR, MOST_SITES, interpolation_error
from bayesnet.inference.chains import Request
from bayesnet.progress import track
from bayesnet.spec.graph import Spec
from bayesnet.spec.nodes import Evidence, Function, Observation, Random
from bayesnet.threads import single_threaded

_PACKAGES = ("bayesnet", "numpy", "scipy", "pymc", "nutpie", "arviz")


@dataclass
class PartRecord:
    """How one part was fitted. It is plain data, and is saved with the fit."""

    observations: list[str]
    sampler: str
    most_sites: int
    frozen: list[str]
    states: list[dict]

    @property
    def is_quick(self) -> bool:
        """Whether fitting it again would need nothing compiled."""
        return self.sampler.removesuffix(", reweighed") in ("tempering", "exact", "cut")


@dataclass
class Calibration:
    model: Model
    seed: int
    posterior: Posterior
    records: list[PartRecord] = field(default_factory=list)
    stats: dict[str, np.ndarray] = field(default_factory=dict)
    notes: list[str] = field(default_factory=list)
    warnings: list[str] = field(default_factory=list)
    versions: dict[str, str] = field(default_factory=lambda: {name: version(name) for name in _PACKAGES})

    @property
    def evidence(self) -> list[Evidence]:
        return [each for part in self.parts for each in part.evidence]

    @property
    def parts(self) -> list[Part]:
        spec = self.model.spec
        return [
            Part(
                self.model,
                spec.of_type(Evidence, map(spec.__getitem__, each.observations)),
                each.frozen,
                each.most_sites,
            )
            for each in self.records
        ]

    def note_state_probabilities(self) -> None:
        """From the parts that were fitted once for each combination of their discrete parameters."""
        for record in (each for each in self.records if each.states):
            nodes = self.model.spec.of_type(Random, map(self.model.spec.__getitem__, record.states[0]["states"]))
            joint = np.zeros([node.distribution.outcomes or 0 for node in nodes])
            shares = softmax([each["log_evidence"] for each in record.states])
            joint[*np.transpose([list(each["states"].values()) for each in record.states])] = shares
            self.posterior.joint_states.append(Named(joint, tuple(node.name for node in nodes)))
            if record.sampler == "exact":
                self.posterior.exact.append(self.posterior.joint_states[-1])

    def log_likelihood(self, part: Part, draws: np.ndarray | None = None) -> np.ndarray:
        return np.concatenate([np.ravel(sum(log_likelihoods(each).values())) for each in self.replays(part, draws)])

    def replays(self, part: Part, draws: np.ndarray | None = None) -> Iterator[Likelihood]:
        """The part's likelihood at the posterior draws, a batch at a time."""
        draws = np.arange(self.posterior.size) if draws is None else draws
        rng, forward = stream(self.seed, "recovery", part.label), Forward(self.model, self.posterior, self.seed)
        for which in track(list(chunks(part, len(draws))), f"Replaying {part.label}"):
            stored = {name: values[draws[which]] for name, values in self.posterior.values.items()}
            frozen = cut.Frozen(part, forward, draws[which])
            with np.errstate(all="ignore"):
                yield Likelihood(part, FromDraws(stored, rng, which.stop - which.start), frozen.values, frozen.function)


@single_threaded()
def calibrate(model: Model, evidence: Sequence[Evidence], request: Request, seed: int) -> Calibration:
    spec = model.spec
    calibration = Calibration(model, seed, Posterior(request.chains, request.draws))
    settled: set[str] = set()
    for stage, shielded in _stages(spec, evidence):
        _settle_at_priors(calibration, shielded - settled)
        settled |= shielded
        for members in independent_sets(spec, stage, settled):
            frozen = settled & {name for each in members for name in spec.informed_by(each)}
            calibration.posterior.frozen |= {name for name in frozen if isinstance(spec[name], Function)}
            _fit_part(calibration, Part(model, members, sorted(frozen)), request)
        settled |= {name for each in stage for name in spec.informed_by(each)}
    calibration.note_state_probabilities()
    return calibration


def _stages(spec: Spec, evidence: Sequence[Evidence]) -> Iterator[tuple[list[Evidence], set[str]]]:
    """The observations in the order of their cuts, each set with the cut modules' unknowns that it must not move."""
    stage, shields = {each: int(each.cut) for each in evidence}, {each: set[str]() for each in evidence}
    cut_modules = {name: spec.unknowns_in(name) for name, module in spec.modules.items() if module.cut}
    for _ in range(len(cut_modules) + 1):
        for module, unknowns in cut_modules.items():
            own = [each for each in evidence if each.name.startswith(f"{module}.")]
            for each in (each for each in evidence if each not in own and unknowns & spec.informed_by(each)):
                stage[each] = max(stage[each], 1 + max((stage[other] for other in own), default=0))
                shields[each] |= {
                    node.name
                    for node in spec.upstream(name for name in unknowns if isinstance(spec[name], Random))
                    if isinstance(node, Random)
                } | unknowns
    for number in sorted(set(stage.values())):
        members = [each for each in evidence if stage[each] == number]
        yield members, {name for each in members for name in shields[each] & spec.informed_by(each)}


def _settle_at_priors(calibration: Calibration, names: set[str]) -> None:
    """Give draws to the parameters of a cut module that its own data do not inform."""
    forward, posterior = Forward(calibration.model, calibration.posterior, calibration.seed), calibration.posterior
    nodes = forward.spec.of_type(
        Random, forward.spec.upstream(name for name in names if isinstance(forward.spec[name], Random))
    )
    values = forward.replay(
        forward.spec.upstream(each.name for each in nodes), {}, Selection(0, np.arange(posterior.size), 1)
    )
    for node in (each for each in nodes if each.name not in posterior.values):
        posterior.values[node.name] = node.outcome_of(values[node.name].take(REPEAT, 0).over((DRAW, *node.dims)))


def _fit_part(calibration: Calibration, part: Part, request: Request) -> None:
    posterior, rng = calibration.posterior, stream(calibration.seed, "sampler", part.label)
    before = dict(posterior.values)
    for most_sites in (FEWEST_SITES, 2 * FEWEST_SITES, MOST_SITES):
        part = replace(part, most_sites=most_sites)
        if part.frozen:
            chains = cut.sample(part, Forward(part.model, replace(posterior, values=before), calibration.seed), rng)
        else:
            chains = rivals.sample(part, request, rng)
        posterior.values = before | chains.values
        if not part.interpolates:
            break
        error = max(map(interpolation_error, calibration.replays(part, np.arange(0, request.size, request.size // 16))))
        if error <= MOST_INTERPOLATION_ERROR:
            break
    if part.interpolates:
        message = (
            f"The rows of {part.label} are many, so their unknown functions were interpolated between {most_sites} of "
            f"them. What that leaves out is {error:.1%} of the noise's variance"
        )
        if error <= MOST_INTERPOLATION_ERROR:
            chains.notes.append(f"{message}.")
        else:
            chains.warnings.append(f"{message}, so the noise is overestimated and fine detail is lost.")

    keep_sites(calibration, part)
    chains.warnings += _step_warnings(calibration, part)
    calibration.records.append(
        PartRecord([each.name for each in part.evidence], chains.sampler, most_sites, list(part.frozen), chains.states)
    )
    for key, values in chains.stats.items():
        combine = np.add if key == "energy" else np.maximum
        calibration.stats[key] = combine(calibration.stats[key], values) if key in calibration.stats else values
    calibration.notes += chains.notes
    calibration.warnings += chains.warnings


def _step_warnings(calibration: Calibration, part: Part) -> list[str]:
    if not (systems := step_error.continuous_systems(node for plan in part.plans for node in plan.order)):
        return []
    finer = replace(part, model=replace(part.model, spec=step_error.with_halved_steps(part.model.spec)))
    draws = np.arange(0, calibration.posterior.size, max(calibration.posterior.size // 128, 1))
    whole, halved = (calibration.log_likelihood(own, draws) for own in (part, finer))
    is_threshold = not all(isinstance(each, Observation) for each in part.evidence) and np.isinf(halved).any()
    return [] if is_threshold else step_error.calibration_warnings(part.label, systems, whole, halved)


def keep_sites(calibration: Calibration, part: Part) -> None:
    """Draw each unknown function where the data saw it. Predictions are conditioned on these values."""
    if all(name in part.frozen for plan in part.plans for name in plan.functions):
        return
    pieces: dict[str, list[tuple[np.ndarray, np.ndarray]]] = {}
    for likelihood in calibration.replays(part):
        for name, (inputs, values) in likelihood.function_values().items():
            pieces.setdefault(name, []).append((inputs, values))
    watch = Watch(part.model)
    for name, found in pieces.items():
        inputs = found[0][0][:1]
        if not all((each == inputs).all() for each, _ in found):
            inputs = np.concatenate([np.broadcast_to(at, (*values.shape, at.shape[-1])) for at, values in found])
        calibration.posterior.sites[name] = Sites(inputs, np.concatenate([values for _, values in found]))
        watch.inputs_of(name, np.moveaxis(inputs, -1, 0))
    calibration.warnings += watch.extrapolations(f"for the data of {part.label}")
