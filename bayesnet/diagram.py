"""An influence diagram, as users hold it. Loading, checking and drawing it import no sampler."""

import secrets
from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager
from dataclasses import replace
from functools import cached_property
from hashlib import sha256
from pathlib import Path
from typing import TYPE_CHECKING, Any

from bayesnet.campaign import freshness
from bayesnet.errors import BayesnetError, announce, as_list, suggestion, whole_number
from bayesnet.files import PathLike, output_path, require_new, write_whole
from bayesnet.progress import waiting
from bayesnet.simulation.pool import Pool
from bayesnet.spec.criteria import named_criterion
from bayesnet.spec.document import Document, document_of
from bayesnet.spec.foreign import SUFFIXES, read_foreign
from bayesnet.spec.graph import Spec
from bayesnet.spec.nodes import Evidence, Observation
from bayesnet.spec.reading import read_spec
from bayesnet.spec.yaml_file import read_document

if TYPE_CHECKING:
    import pandas as pd
    import pymc as pm

    from bayesnet.assimilation.tracking import Assimilation
    from bayesnet.campaign.history import Match
    from bayesnet.campaign.overview import Emulation
    from bayesnet.campaign.targeting import Refinement
    from bayesnet.compiler.replay import Model
    from bayesnet.exploration.runs import Runs
    from bayesnet.fit import Fit
    from bayesnet.report.drawing import Drawing


@waiting("Reading the spec")
def load(path: PathLike) -> "Diagram":
    """Read and check a spec in YAML, BIFXML or XDSL. Raises `SpecError`, which lists every fault."""
    if isinstance(path, Mapping):
        raise BayesnetError("load takes a path; for a mapping, use Diagram.from_dict")
    path = Path(path)
    document = read_foreign(path) if path.suffix.lower() in SUFFIXES else read_document(path)
    document.input_digests[path.name] = sha256(path.read_bytes()).hexdigest()
    return Diagram(_read_with_scenarios(document))._warned()


def _read_with_scenarios(document: Document) -> Spec:
    """Each scenario is read too, so that its faults are found now and its tables are held."""
    spec = read_spec(document.outermost())
    for name in spec.document.data.get("scenarios") or ():
        changed = read_spec(replace(spec.document.again(scenario=name), is_stored=False))
        spec.document.data["scenarios"][name] = changed.document.data["scenarios"][name]
    return spec


class Diagram:
    def __init__(self, spec: Spec, model: "Model | None" = None, base: "Diagram | None" = None) -> None:
        """A diagram with something set uses the emulators of its `base`, and so needs no new runs.

        One that is given a fit's `model` keeps it, whatever becomes of the files.
        """
        self.spec, self._fitted, self._base = spec, model, base
        self._follows_files: bool = base._follows_files if base else model is None
        self._tables_read = freshness.tables(spec, given=True) if self._follows_files else {}
        self._made_from: tuple | None = None

    @classmethod
    @waiting("Reading the spec")
    def from_dict(cls, spec: Mapping[str, Any], folder: PathLike = ".") -> "Diagram":
        """From the mapping that a YAML file would hold. Its paths are relative to `folder`."""
        return cls(_read_with_scenarios(document_of(spec, Path(folder).resolve())))._warned()

    def to_yaml(self, path: PathLike | None = None) -> str:
        """The spec as one text, with its modules and the data that it uses. With a path, it is also saved there."""
        from bayesnet.spec.writing import as_yaml

        text = as_yaml(self.spec, None if path is None else Path(path).parent)
        if path is not None:
            write_whole(require_new(Path(path)), text)
        return text

    @property
    def scenarios(self) -> list[str]:
        return list(self.spec.document.data.get("scenarios") or ())

    def scenario(self, name: str) -> "Diagram":
        """The diagram with one of its scenarios in force."""
        if name not in self.scenarios:
            raise BayesnetError(f"there is no scenario '{name}'; {suggestion(name, self.scenarios)}")
        return self._changed(scenario=name)

    def set(self, values: Mapping[str, Any] | None = None, /, **more: Any) -> "Diagram":
        """The diagram with other values or distributions for some nodes, as a spec would write them."""
        return self._changed(set={**(self.spec.document.data.get("set") or {}), **(values or {}), **more})

    @waiting("Reading the spec")
    def _changed(self, **sections: Any) -> "Diagram":
        spec = read_spec(self.spec.document.again(**sections))
        new = [each for each in spec.warnings if each not in self.warnings]
        changed = Diagram(spec, base=self._base or self)
        spec.warnings = new
        changed._warned()
        spec.warnings = [*self.warnings, *new]
        return changed

    @property
    def elicited(self) -> "pd.DataFrame":
        """Each figure that an expert stated, beside that of the distribution that was fitted to it."""
        import pandas as pd

        return pd.DataFrame(self.spec.elicited, columns=["node", "expert", "figure", "stated", "fitted"])

    def _warned(self) -> "Diagram":
        announce(self.warnings)
        return self

    @property
    def name(self) -> str:
        return self.spec.name

    @property
    def warnings(self) -> list[str]:
        """What is allowed, but may not have been meant."""
        return self.spec.warnings

    @cached_property
    def _whole(self) -> Spec:
        """With the variables of its PyMC modules, which takes running their code."""
        from bayesnet.campaign.pymc_interfaces import with_modules_read

        return with_modules_read(self.spec)

    @property
    def _model(self) -> "Model":
        return self._emulated(Pool())

    def _emulated(self, pool: Pool) -> "Model":
        """With its runs made and its emulators fitted, if they pass the gate."""
        from bayesnet.campaign.building import build
        from bayesnet.compiler.replay import Model
        from bayesnet.inference.emulator_checks import gate

        with self._noting_files() as changed:
            if self._fitted is None or pool.retry or changed:
                self._fitted = (
                    Model.of(self._whole, self._base._emulated(pool).surrogates)
                    if self._base and self.spec.sources
                    else build(self._whole, pool)
                )
        gate(self._fitted)
        return self._fitted

    @contextmanager
    def _noting_files(self) -> Iterator[bool]:
        """Around the making of emulators. It says whether a simulator or its runs have changed since the last time."""
        if not self._follows_files:
            yield False
            return
        origin = self._base or self
        freshness.require_as_read(origin.spec, origin._tables_read)
        simulators = freshness.simulators(origin.spec)  # beforehand, since one may be edited while it runs
        yield self._made_from != (simulators, freshness.tables(origin.spec, given=False))
        self._made_from = simulators, freshness.tables(origin.spec, given=False)

    def _require_emulators(self) -> None:
        if not self.spec.sources:
            raise BayesnetError("this spec has no emulators")

    @waiting("Designing the runs")
    def design(self, emulator: str | None = None) -> "pd.DataFrame":
        """The runs to make, for those who run the simulator themselves. Its outputs are left empty."""
        from bayesnet.campaign.overview import design, designed_source

        return design(self._whole, designed_source(self._whole, emulator), Pool())

    @waiting("Emulating")
    def emulate(self, *, workers: int | None = None, scheduler: str | None = None, retry: bool = False) -> "Emulation":
        """Make the runs that are missing, fit the emulators and validate them. `fit` does this too.

        `workers` run at once on this machine, or `scheduler` is the address of a Dask cluster.
        """
        from bayesnet.campaign.overview import Emulation

        self._require_emulators()
        return Emulation.of(self._emulated(Pool(workers, scheduler, retry))).announced()

    @waiting("Matching")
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
        with self._noting_files():
            self._fitted, found = match(
                self._whole, Pool(workers, scheduler), numeric, waves, runs, cutoff, whole_number("seed", seed, 0)
            )
        return found.announced()

    @waiting("Refining")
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
        with self._noting_files():
            self._fitted, found = refine(
                self._whole, Pool(workers, scheduler), name, stages, runs, whole_number("seed", seed, 0)
            )
        return found.announced()

    def _evidence(self, names: Sequence[str] | None) -> list[Evidence]:
        evidence = {each.name: each for each in self._whole.of_type(Evidence)}
        chosen = list(evidence) if names is None else as_list(names)
        if unknown := [name for name in chosen if name not in evidence]:
            raise BayesnetError(f"there is no observation '{unknown[0]}'; {suggestion(unknown[0], evidence)}")
        return [each for name, each in evidence.items() if name in chosen or getattr(each, "is_prior", False)]

    @waiting("Drawing")
    def draw(self, path: PathLike | None = None) -> "Drawing":
        """The diagram as a picture, which a notebook shows. With a path, it is also saved."""
        from bayesnet.report.drawing import Drawing

        drawing = Drawing(self.spec)
        if path is not None:
            drawing.save(path)
        return drawing

    @waiting("Building the PyMC model")
    def to_pymc(self, *, future: bool = False) -> "pm.Model":
        """The one PyMC model of all unknowns and data. With `future`, also the outcomes, and decisions as data."""
        from bayesnet.compiler.pymc_model import whole_model

        evidence = self._whole.of_type(Evidence)
        if any(each.cut for each in evidence) or any(each.cut for each in self.spec.modules.values()):
            announce(["A PyMC model ignores cuts: in it, all the data inform everything."])
        return whole_model(self._model, evidence, future)

    @waiting("Converting")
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
        with waiting("Calibrating", shown=progress):
            from bayesnet.campaign.reach import short_runs
            from bayesnet.fit import Fit
            from bayesnet.inference.calibration import calibrate
            from bayesnet.inference.chains import Request
            from bayesnet.inference.routing import ROUTES

            seed = whole_number("seed", secrets.randbelow(10**9) if seed is None else seed, 0)
            if sampler not in ROUTES:
                raise BayesnetError(f"unknown sampler '{sampler}'; {suggestion(sampler, ROUTES)}")
            request = Request(whole_number("chains", chains, 1), whole_number("draws", draws, 20), sampler)
            used = self._evidence(observations)
            calibration = calibrate(self._emulated(Pool(workers, scheduler)), used, request, seed)
            calibration.warnings += short_runs(calibration.model, calibration.posterior, seed)
            fit = Fit(calibration)
        announce(fit.warnings)
        return fit

    def explore(
        self,
        samples: int = 10_000,
        *,
        seed: int | None = None,
        outcomes: str | Sequence[str] | None = None,
        policies: int | Sequence[dict[str, Any]] | None = None,
        scheduler: str | None = None,
    ) -> "Runs":
        """Fit to any data, and then make an ensemble of runs, as `Fit.explore` does."""
        fit = self.fit(seed=seed, scheduler=scheduler)
        return fit.explore(samples, outcomes=outcomes, policies=policies, scheduler=scheduler)

    @waiting("Assimilating")
    def assimilate(
        self,
        method: str = "enkf",
        members: int = 2_000,
        *,
        seed: int | None = None,
        actions: Mapping[str, Any] | None = None,
        inflation: float = 1.0,
        localise: Mapping[str, float] | None = None,
        wrap: bool = False,
        window: int = 3,
        positive: Sequence[str] | str = (),
    ) -> "Assimilation":
        """Follow the stocks and parameters through the data, in order of time.

        `method` is a filter ("enkf", "square_root", "particle" or "variational") or a smoother ("ies" or "rml").
        `actions` says what the decisions were, where that is not their `current` value.
        """
        from bayesnet.assimilation.setting import Method
        from bayesnet.assimilation.tracking import assimilate

        seed = secrets.randbelow(10**9) if seed is None else seed
        return assimilate(
            self.spec,
            Method(method, members, seed, inflation, dict(localise or {}), wrap, window, tuple(as_list(positive))),
            actions,
        )

    def __repr__(self) -> str:
        nodes = [node for node in self.spec.nodes.values() if not node.owner]
        return "\n".join([self.name, *(f"  {node.role} {node.name}: {node.definition}" for node in nodes)])

    def _repr_svg_(self) -> str:
        return self.draw().svg
