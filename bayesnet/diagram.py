"""An influence diagram, as users hold it. Loading, checking and drawing it import no sampler."""

import secrets
import warnings
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import TYPE_CHECKING, Any

from bayesnet.errors import BayesnetError, BayesnetWarning, suggestion, whole_number
from bayesnet.files import PathLike, output_path, write_whole
from bayesnet.simulation.pool import Pool
from bayesnet.spec.criteria import named_criterion
from bayesnet.spec.document import document_of, read_document
from bayesnet.spec.foreign import SUFFIXES, read_foreign
from bayesnet.spec.graph import Spec
from bayesnet.spec.nodes import Evidence, Observation
from bayesnet.spec.reading import read_spec

if TYPE_CHECKING:
    import pandas as pd
    import pymc as pm

    from bayesnet.campaign.history import Match
    from bayesnet.campaign.overview import Emulation
    from bayesnet.campaign.targeting import Refinement
    from bayesnet.compiler.replay import Model
    from bayesnet.fit import Fit
    from bayesnet.report.drawing import Drawing


def load(path: PathLike) -> "Diagram":
    """Read and check a spec in YAML, BIFXML or XDSL. Raises `SpecError`, which lists every fault."""
    if isinstance(path, Mapping):
        raise BayesnetError("load takes a path; for a mapping, use Diagram.from_dict")
    path = Path(path)
    return Diagram(read_spec(read_foreign(path) if path.suffix.lower() in SUFFIXES else read_document(path)))._warned()


class Diagram:
    def __init__(self, spec: Spec, model: "Model | None" = None) -> None:
        self.spec, self._fitted = spec, model

    @classmethod
    def from_dict(cls, spec: Mapping[str, Any], folder: PathLike = ".") -> "Diagram":
        """From the mapping that a YAML file would hold. Its paths are relative to `folder`."""
        return cls(read_spec(document_of(spec, Path(folder).resolve())))._warned()

    def _warned(self) -> "Diagram":
        for message in self.warnings:
            warnings.warn(message, BayesnetWarning, stacklevel=3)
        return self

    @property
    def name(self) -> str:
        return self.spec.name

    @property
    def warnings(self) -> list[str]:
        """What is allowed, but may not have been meant."""
        return self.spec.warnings

    @property
    def _model(self) -> "Model":
        return self._emulated(Pool())

    def _emulated(self, pool: Pool) -> "Model":
        """With its runs made and its emulators fitted, if they pass the gate."""
        from bayesnet.campaign.building import build
        from bayesnet.inference.emulator_checks import gate

        if self._fitted is None or pool.retry:
            self._fitted = build(self.spec, pool)
        gate(self._fitted)
        return self._fitted

    def _require_emulators(self) -> None:
        if not self.spec.sources:
            raise BayesnetError("this spec has no emulators")

    def design(self, emulator: str | None = None) -> "pd.DataFrame":
        """The runs to make, for those who run the simulator themselves. Its outputs are left empty."""
        from bayesnet.campaign.overview import design, designed_source

        return design(self.spec, designed_source(self.spec, emulator), Pool())

    def emulate(self, *, workers: int | None = None, scheduler: str | None = None, retry: bool = False) -> "Emulation":
        """Make the runs that are missing, fit the emulators and validate them. `fit` does this too.

        `workers` run at once on this machine, or `scheduler` is the address of a Dask cluster.
        """
        from bayesnet.campaign.overview import Emulation

        self._require_emulators()
        return Emulation.of(self._emulated(Pool(workers, scheduler, retry))).announced()

    def history_match(
        self,
        *,
        waves: int = 3,
        runs: int | None = None,
        cutoff: float | None = None,
        observations: Sequence[str] | None = None,
        seed: int = 0,
        workers: int | None = None,
        scheduler: str | None = None,
    ) -> "Match":
        """Rule out the parameters that cannot have given the data, with `runs` new runs in each wave."""
        from bayesnet.campaign.history import match

        numeric = [each for each in self.spec.of_type(Observation, self._evidence(observations)) if not each.states]
        self._fitted, found = match(
            self.spec, Pool(workers, scheduler), numeric, waves, runs, cutoff, whole_number("seed", seed, 0)
        )
        return found.announced()

    def refine(
        self,
        criterion: str | None = None,
        *,
        stages: int = 5,
        runs: int | None = None,
        seed: int = 0,
        workers: int | None = None,
        scheduler: str | None = None,
    ) -> "Refinement":
        """Run the simulators where that would most change the choice, `runs` at a time, until it is settled."""
        from bayesnet.campaign.targeting import refine

        self._require_emulators()
        name = named_criterion(self.spec, criterion).name
        self._fitted, found = refine(
            self.spec, Pool(workers, scheduler), name, stages, runs, whole_number("seed", seed, 0)
        )
        return found.announced()

    def _evidence(self, names: Sequence[str] | None) -> list[Evidence]:
        evidence = {each.name: each for each in self.spec.of_type(Evidence)}
        chosen = list(evidence) if names is None else [names] if isinstance(names, str) else names
        if unknown := [name for name in chosen if name not in evidence]:
            raise BayesnetError(f"there is no observation '{unknown[0]}'; {suggestion(unknown[0], evidence)}")
        return [each for name, each in evidence.items() if name in chosen]

    def draw(self, path: PathLike | None = None) -> "Drawing":
        """The diagram as a picture, which a notebook shows. With a path, it is also saved."""
        from bayesnet.report.drawing import Drawing

        drawing = Drawing(self.spec)
        if path is not None:
            drawing.save(path)
        return drawing

    def to_pymc(self, *, future: bool = False) -> "pm.Model":
        """The one PyMC model of all unknowns and data. With `future`, also the outcomes, and decisions as data."""
        from bayesnet.compiler.pymc_model import whole_model

        evidence = self.spec.of_type(Evidence)
        if any(each.cut for each in evidence):
            warnings.warn(
                "A PyMC model ignores cuts: in it, all the data inform everything.", BayesnetWarning, stacklevel=2
            )
        return whole_model(self._model, evidence, future)

    def to_bifxml(self, path: PathLike, criterion: str | None = None) -> Path:
        """Write a diagram of discrete unknowns, with one criterion, for other programs."""
        from bayesnet.compiler.forward import Forward
        from bayesnet.compiler.posterior import Posterior
        from bayesnet.report.bifxml import to_bifxml

        valued = named_criterion(self.spec, criterion) if self.spec.criteria else None
        content = to_bifxml(Forward(self._model, Posterior(1, 1_024), 0), valued)
        return write_whole(output_path(path, "BIFXML", ".xml"), content)

    def fit(
        self,
        *,
        seed: int | None = None,
        draws: int = 1_024,
        chains: int = 4,
        sampler: str = "auto",
        observations: Sequence[str] | None = None,
        progress: bool = True,
        workers: int | None = None,
        scheduler: str | None = None,
    ) -> "Fit":
        """Calibrate to all the observations jointly, or to those named.

        `draws` counts the draws of each chain. `sampler` is "auto", "nuts" or "laplace".
        Runs that are missing are made first, as in `emulate`.
        """
        from bayesnet.fit import Fit
        from bayesnet.inference.calibration import calibrate
        from bayesnet.inference.chains import Request
        from bayesnet.inference.routing import SAMPLERS
        from bayesnet.progress import showing
        from bayesnet.results import announce

        seed = whole_number("seed", secrets.randbelow(10**9) if seed is None else seed, 0)
        if sampler not in SAMPLERS:
            raise BayesnetError(f"unknown sampler '{sampler}'; {suggestion(sampler, SAMPLERS)}")
        request, used = (
            Request(whole_number("chains", chains, 1), whole_number("draws", draws, 20), sampler),
            self._evidence(observations),
        )
        with showing(progress):
            fit = Fit(calibrate(self._emulated(Pool(workers, scheduler)), used, request, seed))
        announce(fit.warnings)
        return fit

    def __repr__(self) -> str:
        nodes = [node for node in self.spec.nodes.values() if not node.owner]
        return "\n".join([self.name, *(f"  {node.role} {node.name}: {node.definition}" for node in nodes)])

    def _repr_svg_(self) -> str:
        return self.draw().svg
