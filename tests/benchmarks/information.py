"""The value of information over 20 seeds: its error, the coverage of its intervals, and its time, beside a GAM.

The GAM is what R's `voi` package uses by default. It needs Rscript with mgcv.
Exact values come from closed-form inner expectations and quadrature.

    python tests/benchmarks/information.py [TABLES]

TABLES is how many tables of draws to compare on (default 20); more of them tell the two methods apart better.
"""

import subprocess
import sys
import time
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import NamedTuple

import numpy as np
import pandas as pd
from scipy import special
from tables import missed, row, table

import bayesnet as bn

SEEDS, DRAWS = range(20), 10_000
# Brennan et al. (2007).
MEANS = [1000, 0.1, 5.2, 400, 0.7, 0.3, 3, 0.25, -0.1, 0.5, 1500, 0.08, 6.1, 0.8, 0.3, 3, 0.2, -0.1, 0.5]
SDS = [1, 0.02, 1, 200, 0.1, 0.1, 0.5, 0.1, 0.02, 0.2, 1, 0.02, 1, 0.1, 0.05, 1, 0.05, 0.02, 0.2]
CORRELATED = (5, 7, 14, 16)
BENEFITS = [
    "10000 * (x5 * x6 * x7 + x8 * x9 * x10) - (x1 + x2 * x3 * x4)",
    "10000 * (x14 * x15 * x16 + x17 * x18 * x19) - (x11 + x12 * x13 * x4)",
]
BRENNAN = {"": 1047.0, "x1": 0, "x5": 22.46, "x6": 611.81, "x5 x14": 247.91, "x7 x16": 536.52, "x5 x6 x14 x15": 841.23}
ADES = {
    "": 10187,
    "side_effect_risk": 6298,
    "logit_quality": 2097,
    "log_odds_ratio": 3942,
    "event_risk log_odds_ratio": 5915,
    "side_effect_study": 5584,
    "quality_study": 1889,
    "trial": 4115,
}
GAM = """
library(mgcv); known <- commandArgs(TRUE)[-1]
model <- sprintf("y ~ te(%s, bs='cr'%s)", paste(known, collapse=","), if (length(known) > 3) ", k=4" else "")
for (file in list.files(commandArgs(TRUE)[1], "csv$", full.names=TRUE)) {
  draws <- read.csv(file); start <- Sys.time(); fitted <- gam(as.formula(model), data=draws)$fitted.values
  cat(mean(pmax(fitted, 0)) - max(mean(fitted), 0), as.numeric(Sys.time() - start, units="secs"), "\\n")
}
"""


def brennan():
    parameters = {"common": "Normal(0, 1)"}
    for i, (mean, sd) in enumerate(zip(MEANS, SDS, strict=True), start=1):
        shared = f"Normal({mean} + {sd * 0.6**0.5} * common, {sd * 0.4**0.5})"
        parameters[f"x{i}"] = shared if i in CORRELATED else f"Normal({mean}, {sd})"
    utility = {"by": "option", "table": BENEFITS}
    return bn.Diagram.from_dict(
        {"parameters": parameters, "decisions": {"option": [1, 2]}, "utilities": {"benefit": utility}}
    )


def brennan_draws(rng):
    z = rng.standard_normal((DRAWS, 19))
    at = np.array(CORRELATED) - 1
    z[:, at] = 0.4**0.5 * z[:, at] + 0.6**0.5 * rng.standard_normal((DRAWS, 1))
    draws = pd.DataFrame(MEANS + z * SDS, columns=[f"x{i}" for i in range(1, 20)])
    return draws, pd.DataFrame({index: draws.eval(each) for index, each in enumerate(BENEFITS)})


def ades_draws(rng):
    risk, side, odds = rng.beta(15, 85, DRAWS), rng.beta(3, 9, DRAWS), rng.normal(-1.5, 3**-0.5, DRAWS)
    quality = rng.normal(0.6, 6**-0.5, DRAWS)
    harm = 2.25e6 * (1 - special.expit(quality)) / 2 + 2e5
    new = -special.expit(special.logit(risk) + odds) * harm - 15e3 - side * 175e3
    draws = {"event_risk": risk, "side_effect_risk": side, "log_odds_ratio": odds, "logit_quality": quality}
    return pd.DataFrame(draws), pd.DataFrame({0: -risk * harm, 1: new})


def timed(subject, known):
    start = time.perf_counter()
    result = subject.value_of_information(known or None)
    return result.value, time.perf_counter() - start, *result.interval


def by_gam(tables, known):
    with TemporaryDirectory() as folder:
        for index, (draws, benefits) in enumerate(tables):
            draws[known].assign(y=benefits[1] - benefits[0]).to_csv(Path(folder) / f"{index}.csv", index=False)
        (script := Path(folder) / "gam.R").write_text(GAM)
        done = subprocess.run(["Rscript", script, folder, *known], capture_output=True, check=True)
    return np.loadtxt(done.stdout.splitlines())


class Summary(NamedTuple):
    error: float
    coverage: float | None
    seconds: float

    def __str__(self):
        covered = "" if self.coverage is None else f", {self.coverage:.0%}"
        return f"{self.error:.1f}{covered}, {1000 * self.seconds:,.0f} ms"


def summary(results, exact):
    """RMSE, the coverage of any 95% intervals, and the median time."""
    value, seconds, *interval = np.transpose(results)
    rounding = 0.5 if isinstance(exact, int) else 0.05  # of the exact value
    covered = np.mean((interval[0] <= exact + rounding) & (exact - rounding <= interval[1])) if interval else None
    return Summary(np.sqrt(np.mean((value - exact) ** 2)), covered, np.median(seconds))


def main():
    treatment = bn.load(Path(__file__).parents[2] / "case_studies/treatment/treatment.yaml")
    table("Known", "Exact", "From the spec", "From 10,000 draws", "GAM, on the same draws", "Missed")
    for diagram, exact_values, simulate in ((brennan(), BRENNAN, brennan_draws), (treatment, ADES, ades_draws)):
        tables = [simulate(np.random.default_rng(seed)) for seed in range(int(sys.argv[1]) if sys.argv[1:] else 20)]
        for key, exact in exact_values.items():
            known, drawn, gam = key.split(), "", ""
            ours = summary([timed(diagram.fit(seed=seed), known) for seed in SEEDS], exact)
            aims = {"error": ours.error < 35, "coverage": ours.coverage >= 0.9, "time": ours.seconds < 1}
            if known and set(known) <= set(tables[0][0]):
                drawn = summary([timed(bn.Draws(*each), known) for each in tables], exact)
            if drawn:
                gam = summary(by_gam(tables, known), exact)
                aims["error"] &= round(ours.error, 1) <= round(gam.error, 1) / 2
                aims["error_from_draws"] = round(drawn.error, 1) <= round(gam.error, 1)
                aims["time_from_draws"] = len(known) < 4 or 5 * drawn.seconds <= gam.seconds
            row(", ".join(known) or "everything", f"{exact:,}", ours, drawn, gam, missed(**aims))


if __name__ == "__main__":
    main()
