"""What all the questions to one fit share: its worlds, the choices that were already made, and its warnings."""

from collections.abc import Mapping
from dataclasses import replace
from functools import cached_property
from typing import TYPE_CHECKING

from bayesnet.compiler.forward import Forward
from bayesnet.compiler.replay import Model
from bayesnet.decision.choice import Choice
from bayesnet.decision.options import Option
from bayesnet.decision.problem import Problem
from bayesnet.errors import BayesnetError
from bayesnet.inference import emulator_checks, groups
from bayesnet.inference.calibration import Calibration
from bayesnet.results import Result
from bayesnet.spec.criteria import Definition, named_criterion, typed_criterion
from bayesnet.spec.nodes import Criterion
from bayesnet.spec.reading import read_spec

if TYPE_CHECKING:
    from bayesnet.exploration.target import Target


class Workings:
    def __init__(self, calibration: Calibration) -> None:
        self.calibration, self.spec = calibration, calibration.model.spec
        self.forward = Forward(calibration.model, calibration.posterior, calibration.seed)
        self._choices: dict[tuple[str, bool], Choice] = {}

    @cached_property
    def warnings(self) -> list[str]:
        return [*self.calibration.warnings, *emulator_checks.check(self.calibration.model).warnings]

    def shown[T: Result](self, result: T) -> T:
        result.warnings = list(dict.fromkeys([*self.warnings, *result.warnings]))
        return result.announced()

    @cached_property
    def is_controlled(self) -> bool:
        if not self.spec.series:
            return False
        from bayesnet.assimilation.tracking import is_controllable

        return is_controllable(self.spec)

    @property
    def decided(self) -> list[Criterion]:
        """The criteria for a report to choose by. A decision that repeats as data arrive is controlled instead."""
        return [] if self.is_controlled else self.spec.criteria

    def read_with(self, constant: str, value: float) -> Forward:
        """The same worlds, with the spec read again at another value of a constant."""
        model, document = self.calibration.model, self.spec.document
        spec = read_spec(document.again(set={**(document.data.get("set") or {}), constant: value}))
        return Forward(Model.of(spec, model.surrogates), self.calibration.posterior, self.calibration.seed)

    def typed(self, section: str, name: str, definition: Definition) -> Problem:
        nodes = typed_criterion(self.spec, section, name, definition)
        return Problem(self.forward.with_nodes(*nodes), name, self.spec.limited_memory)

    def choice(
        self,
        criterion: str | None,
        loss: Definition | None = None,
        utility: Definition | None = None,
        memory: str | None = None,
    ) -> Choice:
        if sum(each is not None for each in (criterion, loss, utility)) > 1:
            raise BayesnetError("give only one of a criterion's name, loss= and utility=")
        if memory not in (None, "full", "limited"):
            raise BayesnetError(f"memory is 'full' or 'limited', not {memory!r}")
        limited = self.spec.limited_memory if memory is None else memory == "limited"
        for section, name, definition in (("losses", "typed_loss", loss), ("utilities", "typed_utility", utility)):
            if definition is not None:
                return Choice.of(replace(self.typed(section, name, definition), limited_memory=limited))
        key = named_criterion(self.spec, criterion).name, limited
        if key not in self._choices:
            self._choices[key] = Choice.of(Problem(self.forward, *key))
        return self._choices[key]

    def target(
        self,
        outcome: str,
        option: Option | None = None,
        against: Option | str | None = None,
        given: Mapping | None = None,
        *,
        prior: bool = False,
    ) -> "Target":
        from bayesnet.targets import target_of

        forward = groups.prior_of(self.forward) if prior else self.forward
        target = target_of(forward, outcome, option, against, given, self.choice)
        target.warnings[:0] = self.warnings
        return target
