"""An influence diagram, as users hold it. Loading, checking and drawing it import no sampler."""

import secrets
import warnings
from collections.abc import Mapping, Sequence
from functools import cached_property
from numbers import Integral
from pathlib import Path
from typing import TYPE_CHECKING, Any

from bayesnet.errors import BayesnetError, BayesnetWarning, suggestion
from bayesnet.files import PathLike, output_path, write_whole
from bayesnet.spec.criteria import named_criterion
from bayesnet.spec.document import document_of, read_document
from bayesnet.spec.foreign import SUFFIXES, read_foreign
from bayesnet.spec.graph import Spec
from bayesnet.spec.nodes import Evidence
from bayesnet.spec.reading import read_spec

if TYPE_CHECKING:
    import pymc as pm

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
    def __init__(self, spec: Spec) -> None:
        self.spec = spec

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

    @cached_property
    def _model(self) -> "Model":
        from bayesnet.compiler.replay import Model

        return Model.of(self.spec)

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
    ) -> "Fit":
        """Calibrate to all the observations jointly, or to those named.

        `draws` counts the draws of each chain. `sampler` is "auto", "nuts" or "laplace".
        """
        from bayesnet.fit import Fit
        from bayesnet.inference.calibration import calibrate
        from bayesnet.inference.chains import Request
        from bayesnet.inference.routing import SAMPLERS
        from bayesnet.progress import showing
        from bayesnet.results import announce

        seed = secrets.randbelow(10**9) if seed is None else seed
        for name, value, least in (("seed", seed, 0), ("draws", draws, 20), ("chains", chains, 1)):
            if not isinstance(value, Integral) or value < least:
                raise BayesnetError(f"{name} must be a whole number, {least} or more, but is {value!r}")
        if sampler not in SAMPLERS:
            raise BayesnetError(f"unknown sampler '{sampler}'; {suggestion(sampler, SAMPLERS)}")
        evidence = {each.name: each for each in self.spec.of_type(Evidence)}
        chosen = (
            list(evidence)
            if observations is None
            else [observations]
            if isinstance(observations, str)
            else observations
        )
        if unknown := [name for name in chosen if name not in evidence]:
            raise BayesnetError(f"there is no observation '{unknown[0]}'; {suggestion(unknown[0], evidence)}")
        with showing(progress):
            used = [each for name, each in evidence.items() if name in chosen]
            fit = Fit(calibrate(self._model, used, Request(int(chains), int(draws), sampler), int(seed)))
        announce(fit.warnings)
        return fit

    def __repr__(self) -> str:
        nodes = [node for node in self.spec.nodes.values() if not node.owner]
        return "\n".join([self.name, *(f"  {node.role} {node.name}: {node.definition}" for node in nodes)])

    def _repr_svg_(self) -> str:
        return self.draw().svg
