"""What information was found to be worth: one piece of it, or several in a ranking."""

from dataclasses import dataclass
from numbers import Real

import numpy as np
import pandas as pd

from bayesnet.decision.montecarlo import errors_in
from bayesnet.errors import BayesnetError, listing
from bayesnet.numbers import rounded, with_error
from bayesnet.results import Result


@dataclass(kw_only=True, repr=False, eq=False)
class Information(Result):
    exported = ("criterion", "known", "unit", "value", "se", "interval", "cost", "population", "net")

    criterion: str
    known: list[str] | None  # None for everything but chance
    unit: str | None = None
    value: float  # for one decision
    se: float
    cost: float = 0.0
    population: float = 1.0

    @property
    def interval(self) -> tuple[float, float]:
        """Of 95%, for the Monte Carlo error."""
        return max(self.value - errors_in(0.95) * self.se, 0.0), self.value + errors_in(0.95) * self.se

    @property
    def net(self) -> float:
        """For the whole population, less the cost of the studies."""
        return self.population * self.value - self.cost

    @property
    def figures(self) -> dict[str, float]:
        return {
            "value": self.value,
            "se": self.se,
            "cost": self.cost,
            "net": self.net,
            "net_se": self.se * self.population,
        }

    @property
    def table(self) -> pd.DataFrame:
        return pd.DataFrame([self.figures], pd.Index([", ".join(self.known or ["everything"])], name="known"))

    def _frame(self) -> None:
        """The headline has it all."""

    @property
    def headline(self) -> str:
        what = "perfect information" if self.known is None else f"knowing {listing(self.known)}"
        text = f"Under {self.criterion}, {what} is worth {with_error(self.value, self.se)} {self.unit or ''}".strip()
        if self.cost or self.population != 1:
            terms = [f"for a population of {rounded(self.population)}"] * (self.population != 1) + [
                "net of its cost"
            ] * bool(self.cost)
            text += f"; {' and '.join(terms)}, {with_error(self.net, self.se * self.population)}"
        return f"{text}."


@dataclass(kw_only=True, repr=False, eq=False)
class Ranking(Result):
    """Several things that could be known, or several sizes of a study, with the best by net value."""

    exported = ("criterion", "unit", "population", "best", "table")

    criterion: str
    unit: str | None
    population: float
    table: pd.DataFrame

    @classmethod
    def of(cls, index: str, results: dict, *, sort: bool = True) -> "Ranking":
        rows = {key: each.figures for key, each in results.items()}
        table, first = pd.DataFrame.from_dict(rows, orient="index").rename_axis(index), next(iter(results.values()))
        warnings = list(dict.fromkeys(each for result in results.values() for each in result.warnings))
        return cls(
            criterion=first.criterion,
            unit=first.unit,
            population=first.population,
            warnings=warnings,
            table=table.sort_values("net", ascending=False, kind="stable") if sort else table,
        )

    @property
    def best(self) -> object:
        """None if nothing is worth more than it costs."""
        return self.table.index.tolist()[self.table["net"].argmax()] if self.table["net"].max() > 0 else None

    @property
    def headline(self) -> str:
        if self.best is None:
            worth = "is worth more than it costs" if self.table["cost"].any() else "would change the choice"
            return f"Under {self.criterion}, none of these {worth}."
        row, table = self.table.loc[self.best], self.table
        close = table.index[
            (row.net - table.net <= 2 * np.hypot(row.net_se, table.net_se)) & (table.index != self.best)
        ]
        what = (
            f"the best {table.index.name} is {self.best}"
            if table.index.name != "known"
            else f"{self.best} is worth most"
        )
        text = f"Under {self.criterion}, {what}: {with_error(row.net, row.net_se)} {self.unit or ''}".strip()
        text += f" for a population of {rounded(self.population)}" * (self.population != 1)
        return (
            text
            + ", net of its cost" * bool(row.cost)
            + (f". That is within the error of {listing(close[:4])}." if len(close) else ".")
        )


def checked_population(population: object) -> float:
    if not isinstance(population, Real) or not 0 < float(population) < np.inf:
        raise BayesnetError(f"population must be a number above 0, but is {population!r}")
    return float(population)
