"""A job for each feature, at any size, as a call in Python and as a command. All their data are simulated.

Each function writes what it needs into the working folder, and gives the spec.
"""

from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path

import numpy as np
import pandas as pd

import bayesnet as bn

RNG = np.random.default_rng(7)
LOAD, FIT = "bn.load('spec.yaml')", "bn.load('spec.yaml').fit(seed=1)"
WORKLOADS = {}


@dataclass
class Workload:
    prepare: Callable
    usual: int
    unit: str
    python: str
    command: str


def workload(name, usual, unit, python, command):
    def register(prepare):
        def with_the_same_data(size):
            RNG.bit_generator.state = np.random.default_rng(7).bit_generator.state
            return prepare(size)

        WORKLOADS[name] = Workload(with_the_same_data, usual, unit, python, command)
        return prepare

    return register


def table(name, **columns):
    pd.DataFrame(columns).to_csv(name, index=False)
    return name


@workload("sensitivity", 30, "nodes", f"{FIT}.sensitivity('miss')", "sensitivity spec.yaml miss --seed 1")
@workload("report", 100, "nodes", f"{FIT}.write('out')", "run spec.yaml --out out --seed 1")
@workload("decide", 100, "nodes", f"{FIT}.decide()", "decide spec.yaml --seed 1")
@workload("draw", 100, "nodes", f"{LOAD}.draw('out.svg')", "draw spec.yaml --out out.svg")
@workload("check", 100, "nodes", LOAD, "check spec.yaml")
def chain(size):
    submodels = {f"s{i}": f"0.9 * s{i - 1} + tanh(p{i % (size // 10)} + dose)" for i in range(1, size)}
    return {
        "parameters": {f"p{i}": "Normal(0, 1)" for i in range(size // 10)},
        "decisions": {"dose": [0, 0.5, 1]},
        "submodels": {"s0": "p0", **submodels},
        "losses": {"miss": f"(s{size - 1} - 3) ** 2"},
    }


@workload("options", 200, "options", f"{FIT}.value_of_information()", "voi spec.yaml --seed 1")
def newsvendor(size):
    return {
        "parameters": {"demand": "Gamma(5, 1)"},
        "decisions": {"stock": np.linspace(0, 20, size).tolist()},
        "losses": {"miss": "quantile_loss(stock, demand, 0.8)"},
    }


@workload("labels", 30, "sites with a choice", f"{FIT}.decide()", "decide spec.yaml --seed 1")
def sites(size):
    data = table("sites.csv", site=[f"s{i}" for i in range(size)], people=RNG.integers(20, 400, size))
    return {
        "coords": {"site": {"data": data}},
        "constants": {"people": {"data": data, "at": {"site": "site"}}},
        "parameters": {"typical": "Normal(-3, 0.3)", "level": {"distribution": "Normal(typical, 1)", "dims": "site"}},
        "decisions": {"treat": {"options": [0, 1], "dims": "site"}},
        "constraints": {"budget": f"sum(treat) <= {size // 4}"},
        "losses": {"cost": "sum(5 * treat + people * exp(level) * (1 - treat))"},
    }


@workload("stages", 5, "options in each of 2", f"{FIT}.decide()", "decide spec.yaml --seed 1")
def stages(size):
    levels = np.linspace(0, 2, size).tolist()
    return {
        "parameters": {"worth": "Normal(1, 1)"},
        "decisions": {"pilot": levels, "scale": {"options": levels, "observes": ["signal"]}},
        "chances": {"signal": "Normal(worth * pilot, 1)"},
        "utilities": {"profit": "worth * scale - scale ** 2 / 2 - pilot / 10"},
    }


@workload("exact", 30, "discrete nodes", f"{FIT}.decide()", "decide spec.yaml --seed 1")
def markov(size):
    link = {"states": ["sound", "worn"], "probs": [[0.99, 0.01], [0.02, 0.98]]}
    chances = {f"c{i}": link | {"by": f"c{i - 1}"} for i in range(1, size)}
    return {
        "chances": {"c0": {"states": link["states"], "probs": [0.8, 0.2]}, **chances},
        "decisions": {"renew": {"options": [0, 1], "observes": [f"c{size // 2}"]}},
        "losses": {"cost": f"3 * renew + 10 * (1 - renew) * (c{size - 1} == 'worn')"},
    }


@workload("information", 10, "unknowns", f"{FIT}.rank_information()", "voi spec.yaml --seed 1")
def unknowns(size):
    gain = " + ".join(f"p{i} / {i + 1}" for i in range(size))
    return {
        "parameters": {f"p{i}": "Normal(0.1, 1)" for i in range(size)},
        "decisions": {"go": [0, 1]},
        "utilities": {"benefit": f"go * ({gain})"},
    }


@workload("study", 100, "rows to collect", f"{FIT}.study_size('trial')", "voi spec.yaml --known trial --seed 1")
def trial(size):
    return {
        "parameters": {"effect": "Normal(0.1, 0.5)"},
        "chances": {"response": "LogNormal(effect, 1)"},
        "decisions": {"go": [0, 1]},
        "studies": {"trial": {"of": "response", "size": size, "cost": {"each": 1e-4}}},
        "utilities": {"benefit": "go * effect"},
    }


@workload(
    "own draws",
    10_000,
    "draws",
    "bn.Draws('parameters.csv', 'benefits.csv').rank_information()",
    "voi --parameters parameters.csv --benefits benefits.csv",
)
def own_draws(size):
    x = RNG.standard_normal((10, size))
    table("parameters.csv", **{f"p{i}": each for i, each in enumerate(x)})
    table("benefits.csv", old=x[0], new=x[1] * x[2] + x[3:].mean(axis=0))


@workload("scenarios", 3, "scenarios", f"{FIT}.scenarios()", "scenarios spec.yaml --seed 1")
def scenarios(size):
    return newsvendor(21) | {"scenarios": {f"s{i}": {"demand": f"Gamma({3 + i / size}, 1)"} for i in range(size)}}


@workload("calibrate", 500, "Poisson rows", f"{FIT}.save('fit.nc')", "fit spec.yaml --out fit.nc --seed 1")
def counts(size):
    x = RNG.random(size)
    data = table("counts.csv", x=x, y=RNG.poisson(np.exp(1 + x)))
    seen = {"likelihood": "Poisson(exp(a + b * x))", "data": data, "column": "y", "given": {"x": "x"}}
    return {"constants": {"x": 0}, "parameters": dict.fromkeys("ab", "Normal(0, 2)"), "observations": {"o": seen}}


@workload("hierarchy", 10, "groups", f"{FIT}.save('fit.nc')", "fit spec.yaml --out fit.nc --seed 1")
def hierarchy(size):
    group = np.repeat(np.arange(size), 8)
    data = table("groups.csv", group=group, y=RNG.normal(RNG.normal(2, 0.7, size)[group], 0.5))
    level = {"distribution": "Normal(typical, spread)", "dims": "group"}
    return {
        "coords": {"group": list(range(size))},
        "parameters": {"typical": "Normal(0, 5)", "spread": "HalfNormal(1)", "level": level},
        "observations": {"o": {"of": "level", "noise": 0.5, "data": data, "column": "y", "at": {"group": "group"}}},
    }


@workload("discrepancy", 50, "rows", f"{FIT}.decide()", "decide spec.yaml --seed 1")
def discrepancy(size):
    x = RNG.random(size)
    data = table("rows.csv", x=x, y=2 * x + 0.3 * np.sin(5 * x) + RNG.normal(0, 0.1, size))
    return {
        "parameters": {"slope": "Normal(0, 5)"},
        "decisions": {"x": np.linspace(0, 1, 11).tolist()},
        "discrepancies": {"real": {"of": "slope * x", "over": ["x"], "sd": "HalfNormal(1)"}},
        "observations": {
            "o": {"of": "real", "noise": "HalfNormal(1)", "data": data, "column": "y", "given": {"x": "x"}}
        },
        "losses": {"miss": "(real - 1) ** 2"},
    }


@workload(
    "draws",
    1_000,
    "in each chain",
    "bn.load('spec.yaml').fit(seed=1, draws={size}).write('out')",
    "run spec.yaml --out out --seed 1 --draws {size}",
)
def few_counts(_):
    return counts(50) | {"decisions": {"stock": [2, 3, 4]}, "losses": {"miss": "abs(stock - exp(a))"}}


@workload(
    "predict",
    100,
    "rows",
    f"{FIT}.estimate('y', 'absolute', given=dict(x=list(range({{size}}))))",
    "predict spec.yaml y --loss absolute --given x={counted} --seed 1",
)
def growth(_):
    return {"constants": {"x": 0}, "parameters": {"a": "Gamma(4, 2)"}, "chances": {"y": "Gamma(3 + x / 100, a)"}}


@workload(
    "update",
    500,
    "rows, and a tenth more",
    "bn.open_fit('fit.nc').update(dict(o='new.csv')).fit.save('new.nc')",
    "update fit.nc --data o=new.csv --out new.nc",
)
def saved_fit(size):
    x = RNG.random(size + size // 10)
    y = RNG.normal(1 + x, 0.3)
    seen = {"of": "a + b * x", "noise": 0.3, "data": table("old.csv", x=x[:size], y=y[:size]), "column": "y"}
    spec = {"constants": {"x": 0}, "parameters": dict.fromkeys("ab", "Normal(0, 2)")}
    spec |= {"observations": {"o": seen | {"given": {"x": "x"}}}}
    table("new.csv", x=x[size:], y=y[size:])
    bn.Diagram.from_dict(spec).fit(seed=1).save("fit.nc")


@workload("emulate", 300, "runs", f"{FIT}.predict('y')", "predict spec.yaml y --seed 1")
def emulator(size):
    a, b, c = RNG.random((3, size))
    runs = table("runs.csv", a=a, b=b, c=c, y=np.sin(4 * a) * b + np.exp(c))
    return {
        "parameters": dict.fromkeys("abc", "Uniform(0.1, 0.9)"),
        "emulators": {"y": {"runs": runs, "inputs": list("abc"), "output": "y"}},
    }


@workload("refine", 30, "runs at first", f"{LOAD}.refine(stages=2)", "refine spec.yaml --stages 2")
@workload("match", 30, "runs at first", f"{LOAD}.history_match(waves=2)", "match spec.yaml --waves 2")
@workload("simulate", 30, "runs to make", f"{LOAD}.emulate()", "emulate spec.yaml")
def simulator(size):
    Path("model.py").write_text("import math\ndef run(a, b, dose): return math.sin(3 * a + dose) + b * dose ** 2")
    source = {"python": "model.py:run", "inputs": ["a", "b", "dose"], "output": "y", "design": size}
    return {
        "parameters": dict.fromkeys("ab", "Uniform(0, 1)"),
        "decisions": {"dose": [0, 0.5, 1, 1.5, 2]},
        "emulators": {"y": source},
        "observations": {
            "o": {
                "of": "y",
                "noise": 0.05,
                "data": {"y": [0.9, 1.1], "dose": [0.5, 1]},
                "column": "y",
                "given": {"dose": "dose"},
            }
        },
        "losses": {"miss": "(y - 1.3) ** 2"},
    }


@workload("dynamics", 200, "steps", f"{FIT}.predict('peak')", "predict spec.yaml peak --seed 1")
def epidemic(size):
    stocks = {
        "s": {"initial": 0.99, "rate": "-new"},
        "i": {"initial": 0.01, "rate": "new - i / stay", "noise": 0.001},
    }
    block = {"time": {"start": 0, "stop": 20, "step": 20 / size}, "method": "rk4", "stocks": stocks}
    return {
        "parameters": {"spread": {"range": [0.5, 2]}, "stay": {"range": [1, 3]}},
        "dynamics": {"m": block | {"flows": {"new": "spread * s * abs(i)"}}},
        "submodels": {"peak": "max(m.i)"},
    }


@workload(
    "explore",
    20_000,
    "runs",
    f"r = {LOAD}.explore({{size}}, seed=1); r.discover('peak > 0.3'), r.rank_factors('peak'), r.cluster('m.i')",
    "explore spec.yaml --samples {size} --seed 1 --discover 'peak > 0.3' --rank peak --cluster m.i",
)
def ensemble(_):
    return epidemic(80)


@workload(
    "optimise",
    400,
    "scenarios",
    f"{LOAD}.explore(1000, seed=1).optimise(samples={{size}})",
    "explore spec.yaml --samples 1000 --seed 1 --optimise --search-samples {size}",
)
def distancing(_):
    spec = epidemic(80) | {"decisions": {"effort": {"range": [0, 1]}, "above": {"range": [0, 0.2]}}}
    spec["dynamics"]["m"]["flows"]["new"] += " * (1 - effort * (i > above))"
    return spec | {"losses": {"harm": "peak + effort ** 2 * (0.2 - above)"}}


@workload("assimilate", 200, "steps with data", f"{LOAD}.assimilate(seed=1).scores()", "assimilate spec.yaml --seed 1")
def watched_epidemic(size):
    truth = bn.Diagram.from_dict(epidemic(size)).assimilate(members=3, seed=2).forecast("m.i")[0]
    data = table("seen.csv", t=truth["time"], y=truth + RNG.normal(0, 0.02, truth.size))
    seen = {"of": "m.i", "noise": 0.02, "data": data, "column": "y", "at": {"time": "t"}}
    return epidemic(size) | {"observations": {"o": seen}}


@workload(
    "control",
    10,
    "labels of time",
    f"{LOAD}.assimilate(seed=1).control(horizon=3, truths=50)",
    "control spec.yaml --seed 1 --horizon 3 --truths 50",
)
def inventory(size):
    stocks = {"x": {"initial": 5, "next": "max(x + order - demand, 0)"}}
    return {
        "chances": {"demand": {"distribution": "Gamma(4, 1)", "dims": "time"}},
        "decisions": {"order": {"range": [0, 10], "dims": "time", "current": 4}},
        "dynamics": {"m": {"time": {"start": 0, "stop": size, "step": 1}, "method": "discrete", "stocks": stocks}},
        "studies": {"count": {"of": "m.x", "noise": 1, "at": {"time": 1}}},
        "losses": {"cost": "sum(m.x + 5 * max(demand - m.x - order, 0))"},
    }
