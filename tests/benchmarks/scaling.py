"""Time each feature on a usual input and on one ten times its size, each in a process of its own.

With names as arguments, only those are timed.
"""

import resource
import subprocess
import sys
import tempfile
import time
import warnings
from pathlib import Path

import numpy as np

import bayesnet as bn

RNG = np.random.default_rng(7)
FEATURES = {}


def feature(usual, unit):
    return lambda function: FEATURES.setdefault(function.__name__, (function, usual, unit))


def fitted(**spec):
    return bn.Diagram.from_dict(spec).fit(seed=1)


def chain(size):
    submodels = {f"s{i}": f"0.9 * s{i - 1} + tanh(p{i % (size // 10)} + dose)" for i in range(1, size)}
    return {
        "parameters": {f"p{i}": "Normal(0, 1)" for i in range(size // 10)},
        "decisions": {"dose": [0, 0.5, 1]},
        "submodels": {"s0": "p0", **submodels},
        "losses": {"miss": f"(s{size - 1} - 3) ** 2"},
    }


def epidemic(steps, **more):
    stocks = {"s": {"initial": 0.99, "rate": "-new"}, "i": {"initial": 0.01, "rate": "new - i / stay", "noise": 0.001}}
    block = {"time": {"start": 0, "stop": 20, "step": 20 / steps}, "method": "rk4", "stocks": stocks}
    return {
        "parameters": {"spread": {"range": [0.5, 2]}, "stay": {"range": [1, 3]}},
        "dynamics": {"m": block | {"flows": {"new": "spread * s * abs(i)"}}},
        "submodels": {"peak": "max(m.i)"},
    } | more


def line(rows):
    x = RNG.random(rows)
    data = {"x": x, "y": RNG.poisson(np.exp(1 + x))}
    seen = {"likelihood": "Poisson(exp(a + b * x))", "data": data, "column": "y", "given": {"x": "x"}}
    return {
        "constants": {"x": 0},
        "parameters": {"a": "Normal(0, 2)", "b": "Normal(0, 2)"},
        "observations": {"o": seen},
    }


@feature(100, "nodes")
def check(size):
    bn.Diagram.from_dict(chain(size)).draw().dot.splitlines()


@feature(100, "nodes")
def decide(size):
    fitted(**chain(size)).decide()


@feature(100, "nodes")
def report(size):
    with tempfile.TemporaryDirectory() as folder:
        fitted(**chain(size)).write(folder)


@feature(30, "nodes")
def sensitivity(size):
    fitted(**chain(size)).sensitivity("miss")


@feature(200, "options")
def options(size):
    spec = {"parameters": {"d": "Gamma(5, 1)"}, "decisions": {"q": np.linspace(0, 20, size).tolist()}}
    fitted(**spec, losses={"miss": "quantile_loss(q, d, 0.8)"}).value_of_information()


@feature(500, "rows")
def calibrate(size):
    fitted(**line(size))


@feature(1_000, "draws in each chain")
def draws(size):
    bn.Diagram.from_dict(line(50)).fit(seed=1, draws=size).predict("a")


@feature(300, "runs")
def emulate(size):
    x = RNG.random((3, size))
    runs = {"a": x[0], "b": x[1], "c": x[2], "y": np.sin(4 * x[0]) * x[1] + np.exp(x[2])}
    emulator = {"runs": runs, "inputs": list("abc"), "output": "y"}
    fitted(parameters=dict.fromkeys("abc", "Uniform(0.1, 0.9)"), emulators={"y": emulator}).predict("y")


@feature(200, "steps")
def dynamics(size):
    fitted(**epidemic(size)).predict("peak")


@feature(20_000, "runs")
def explore(size):
    runs = bn.Diagram.from_dict(epidemic(80)).explore(size, seed=1)
    runs.discover("peak > 0.3"), runs.rank_factors("peak"), runs.envelope("m.i"), runs.cluster("m.i")


@feature(200, "steps with data")
def assimilate(size):
    truth = bn.Diagram.from_dict(epidemic(size)).assimilate(members=3, seed=2).forecast("m.i")[0]
    data = {"t": truth["time"].to_numpy(), "y": truth.to_numpy() + RNG.normal(0, 0.02, truth.size)}
    seen = {"of": "m.i", "noise": 0.02, "data": data, "column": "y", "at": {"time": "t"}}
    bn.Diagram.from_dict(epidemic(size, observations={"o": seen})).assimilate(seed=1).scores()


@feature(10, "labels of time")
def control(size):
    stocks = {"x": {"initial": 5, "next": "max(x + order - demand, 0)"}}
    spec = {
        "chances": {"demand": {"distribution": "Gamma(4, 1)", "dims": "time"}},
        "decisions": {"order": {"range": [0, 10], "dims": "time", "current": 4}},
        "dynamics": {"m": {"time": {"start": 0, "stop": size, "step": 1}, "method": "discrete", "stocks": stocks}},
        "studies": {"count": {"of": "m.x", "noise": 1, "at": {"time": 1}}},
        "losses": {"cost": "sum(m.x + 5 * max(demand - m.x - order, 0))"},
    }
    bn.Diagram.from_dict(spec).assimilate(seed=1).control(horizon=3, truths=50)


def timed(*arguments):
    started = time.perf_counter()
    output = subprocess.run([sys.executable, *map(str, arguments)], capture_output=True, text=True, check=True).stdout
    return time.perf_counter() - started, output


if __name__ == "__main__":
    warnings.simplefilter("ignore")
    if sys.argv[-1].isdigit():
        FEATURES[sys.argv[1]][0](int(sys.argv[2]))
        sys.exit(print(resource.getrusage(resource.RUSAGE_SELF).ru_maxrss / 1e6))
    print("| Feature | Usual size | Whole process | Ten times that |\n|---|---|---|---|")
    for name in sys.argv[1:] or FEATURES:
        _, usual, unit = FEATURES[name]
        cells = [
            f"{seconds:.1f} s, {float(memory):.1f} GB"
            for seconds, memory in (timed(__file__, name, each) for each in (usual, 10 * usual))
        ]
        print(f"| {name} | {usual:,} {unit} | {' | '.join(cells)} |", flush=True)
    spec = Path(__file__).parents[2] / "case_studies" / "treatment" / "treatment.yaml"
    print(f"From the command line to a decision, with no data: {timed('-m', 'bayesnet', 'decide', spec)[0]:.1f} s")
