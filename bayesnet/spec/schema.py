"""The keys of each section, as strict pydantic models."""

from typing import Annotated, Any, ClassVar, Literal

from pydantic import BaseModel, ConfigDict, Field, PositiveInt

type Number = int | float
type Text = str | int | float  # a formula, or where the reference says so a distribution
type State = str | bool | int | float
type Data = str | list[Any] | dict[Any, Any]
type Score = Literal["low", "medium", "high"]
type Kernel = Literal["matern52", "matern32", "exponential", "squared_exponential"]


class Strict(BaseModel):
    model_config = ConfigDict(strict=True, extra="forbid", frozen=True, defer_build=True)


class Described(Strict):
    short_form: ClassVar[str | None] = None  # the key that a bare value stands for

    description: Text | None = None
    unit: Text | None = None
    source: Text | None = None
    dims: list[str] | str | None = None


class Coordinate(Strict):
    data: Data | None = None
    column: Text | None = None
    start: Number | None = None
    stop: Number | None = None
    step: Number | None = None


class Module(Described):
    short_form = "spec"

    spec: str | dict[Any, Any] | None = None
    pymc: str | None = None
    inputs: dict[str, Text] | list[str] | None = None
    cut: bool = False


class Constant(Described):
    short_form = "value"

    value: Text | bool | list[Any] | dict[Any, Any] | None = None
    data: Data | None = None
    column: Text | None = None
    at: dict[str, Text] | None = None
    sweep: list[Number] | None = Field(None, min_length=2)


class Judgement(Strict):
    distribution: Text | None = None
    mean: Text | None = None
    sd: Text | None = None
    quantiles: dict[Text, Text] | None = None


class Expert(Judgement):
    weight: Number = Field(1, gt=0, lt=1e300)


class CorrelationAlong(Strict):
    over: str | None = None
    rank: Number | None = Field(None, ge=-1, le=1)
    lengthscale: Number | None = Field(None, gt=0)
    kernel: Kernel = "exponential"


class Chance(Described, Judgement):
    short_form = "distribution"

    of: str | None = None
    experts: dict[Any, Expert] | None = Field(None, min_length=1)
    correlation: CorrelationAlong | None = None
    states: list[State] | None = None
    probs: Any = None
    by: list[str] | str | None = None


class Parameter(Chance):
    range: list[Text] | None = None
    draws: Data | None = None
    column: Text | None = None
    together: str | None = None


class Computed(Described):
    short_form = "formula"

    formula: Text | None = None
    table: Any = None
    by: list[str] | str | None = None


class Attribute(Strict):
    weight: Text
    worst: Text
    best: Text


class Risk(Strict):
    attitude: Literal["exponential", "logarithmic", "power"]
    tolerance: Text | None = None
    wealth: Text | None = None
    aversion: Text | None = None


class Criterion(Computed):
    attributes: dict[str, Attribute] | None = None
    risk: Risk | None = None


class Constraint(Described):
    short_form = "formula"

    formula: Text
    probability: Number = Field(1, gt=0, le=1)


class Distortion(Strict):
    first: Text = 1
    peak: Text = 1
    last: Text = 1
    at: Text | None = None


class Lookup(Strict):
    of: Text
    data: Data
    x: Text = "x"
    y: Text = "y"
    outside: Literal["hold", "extend"] | None = None
    distortion: Distortion | None = None


class Submodel(Computed):
    lookup: Lookup | None = None
    units: dict[str, Text] | None = None
    python: str | None = None
    inputs: dict[str, Text] | list[str] | None = None
    vectorized: bool = True


class Time(Strict):
    start: Number
    stop: Number
    step: Number


class Stock(Described):
    initial: Text | list[Any] | dict[Any, Any]
    rate: Text | None = None
    next: Text | None = None
    noise: Text | None = None


class Flow(Submodel):
    smooth: Text | None = None
    delay: Text | None = None
    time: Text | None = None
    order: Annotated[int, Field(ge=1, le=200)] | Literal["fixed"] = 1
    initial: Text | None = None
    trigger: Text | None = None
    lasting: Text | None = Field(None, alias="for")
    until: Text | None = None


class Dynamics(Described):
    time: Time
    method: Literal["euler", "rk4", "discrete"]
    stocks: dict[Any, Stock] = Field(min_length=1)
    flows: dict[Any, Flow | Text] | None = None


class Design(Strict):
    size: int | None = Field(None, ge=3, le=1_000_000)
    method: Literal["latin_hypercube", "sobol"] = "latin_hypercube"
    ranges: dict[str, list[Text]] = {}
    log: list[str] | str | None = None
    stress: int | None = Field(None, ge=0, le=1_000)
    repeats: int = Field(1, ge=1, le=10_000)


class Internal(Strict):
    vary: dict[str, str] | None = Field(None, min_length=1)
    points: int | None = Field(None, ge=3, le=10_000)
    repeats: int | None = Field(None, ge=2, le=10_000)
    runs: str | dict[Any, Any] | None = None


class Accuracy(Strict):
    rmse: Text | None = None
    relative_rmse: Text | None = None


class Emulator(Described):
    inputs: dict[Any, Text] | list[str]
    output: str | list[str]
    units: dict[str, Text] | None = None
    runs: str | dict[Any, Any] | None = None
    python: str | None = None
    command: list[Any] | str | None = None
    template: str | dict[str, str] | None = None
    files: list[str] | str | None = None
    result: str | None = None
    fixed: dict[str, Text] | None = None
    timeout: Number | None = Field(None, gt=0, le=1e9)
    version: Text | None = None
    design: Annotated[int, Field(ge=3, le=1_000_000)] | Design | None = None
    stochastic: bool = False
    seed: str | None = None
    basis: bool | None = None
    kernel: Kernel | None = None
    trend: Literal["constant", "linear"] | None = None
    transform: Literal["none", "log"] | None = None
    cheaper: str | None = None
    internal: Internal | None = None
    accuracy: Text | Accuracy | None = None
    gate: bool = True


class SharedDiscrepancy(Strict):
    other: str = Field(alias="with")
    correlation: Text


class Discrepancy(Described):
    of: Text
    sd: Text
    over: list[str] | str = []
    kernel: Kernel = "matern52"
    lengthscale: Text | list[Text] | dict[str, Text] | None = None
    relative: bool = False
    correlated: SharedDiscrepancy | None = None


class Limits(Strict):
    lower: Text | None = None
    upper: Text | None = None


class Censoring(Limits):
    at_most: str | None = None
    at_least: str | None = None


class ErrorCorrelation(Strict):
    over: list[str] | str
    lengthscale: Text
    kernel: Kernel = "exponential"
    share: Text = 1


class Measured(Described):
    of: Text | None = None
    noise: Text | None = None
    likelihood: str | None = None


class Observation(Measured):
    data: Data | None = None
    column: Text | None = None
    given: dict[str, State] = {}
    at: dict[str, State] = {}
    cut: bool = False
    censored: Censoring | None = None
    truncated: Limits | None = None
    correlation: ErrorCorrelation | None = None
    statistic: str | None = None
    threshold: Text | None = None
    weights: str | None = None


class Cost(Strict):
    fixed: Number = Field(0, ge=0)
    each: Number = Field(0, ge=0)


class Study(Measured):
    size: int = Field(1, ge=1)
    sizes: list[PositiveInt] | None = Field(None, min_length=1)
    cost: Number | Cost = 0
    given: dict[str, State | list[State]] = {}
    at: dict[str, State | list[State]] = {}


class Seen(Strict):
    of: str
    until: dict[str, State] = Field(min_length=1)


class Decision(Described):
    short_form = "options"

    options: list[State] | None = None
    range: list[Text] | None = None
    observes: list[str | Seen] | str | Seen | None = None
    current: State | None = None
    baseline: State | None = None


class Correlation(Strict):
    between: list[str] = Field(min_length=2)
    rank: Number = Field(ge=-1, le=1)


class Assumption(Strict):
    text: Text
    data: Score
    resources: Score
    technical: Score
    effect: Score
    cautious: bool | None = None


class Settings(Strict):
    """The keys of a spec that are not mappings of nodes."""

    name: Text | bool | None = None
    description: Text | bool | None = None
    memory: Literal["full", "limited"] = "full"
    population: Number = Field(1, gt=0, lt=1e300)
    folder: str | None = None
    correlations: list[Correlation] | None = None
    assumptions: list[Assumption] | None = None
    scenarios: dict[str, dict[str, Any] | None] | None = None
    scenario: str | None = None
    set: dict[str, Any] | None = None
