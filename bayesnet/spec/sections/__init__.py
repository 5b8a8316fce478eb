"""The sections of a spec. Each has a schema, and a builder that turns one entry into nodes."""

from collections.abc import Callable
from dataclasses import dataclass

from bayesnet.spec import schema
from bayesnet.spec.draft import Draft
from bayesnet.spec.entry import Entry
from bayesnet.spec.nodes import Role
from bayesnet.spec.sections import (
    computed,
    constants,
    criteria,
    decisions,
    discrepancies,
    dynamics,
    emulators,
    observations,
    studies,
    unknowns,
)


@dataclass(frozen=True)
class Section:
    role: Role
    schema: type[schema.Described]
    build: Callable[[Draft, Entry, Role], None]


# In the order of building: an observation of a chance node takes that node's distribution.
SECTIONS = {
    "constants": Section(Role.CONSTANT, schema.Constant, constants.build),
    "decisions": Section(Role.DECISION, schema.Decision, decisions.build),
    "parameters": Section(Role.PARAMETER, schema.Parameter, unknowns.build),
    "chances": Section(Role.CHANCE, schema.Chance, unknowns.build),
    "submodels": Section(Role.SUBMODEL, schema.Submodel, computed.build),
    "dynamics": Section(Role.DYNAMICS, schema.Dynamics, dynamics.build),
    "emulators": Section(Role.EMULATOR, schema.Emulator, emulators.build),
    "discrepancies": Section(Role.DISCREPANCY, schema.Discrepancy, discrepancies.build),
    "observations": Section(Role.OBSERVATION, schema.Observation, observations.build),
    "studies": Section(Role.STUDY, schema.Study, studies.build),
    "constraints": Section(Role.CONSTRAINT, schema.Constraint, criteria.build_constraint),
    "utilities": Section(Role.UTILITY, schema.Criterion, criteria.build),
    "losses": Section(Role.LOSS, schema.Criterion, criteria.build),
}
