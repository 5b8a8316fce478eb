"""Time whole processes, from a spec to its decisions, beside the same jobs written by hand in PyMC.

    python tests/benchmarks/calibration.py [SPEC.yaml BY_HAND.py]...

Further pairs, such as the spot welds whose data may not be copied here, are timed as well.
"""

import compileall
import json
import os
import subprocess
import sys
import time
from pathlib import Path
from tempfile import TemporaryDirectory

from tables import missed, row, table

HERE = Path(__file__).parent
OURS = """
import json, sys, arviz_stats, bayesnet as bn
fit = bn.load(sys.argv[1]).fit(seed=1)
choices = {each.name: fit.decide(each.name) for each in fit.diagram.spec.criteria}
answers = {name: {"best": list(each.best.values()), "expected": each.expected} for name, each in choices.items()}
print(json.dumps(answers | {"min_ess": float(arviz_stats.summary(fit.idata)["ess_bulk"].min())}))
"""


def cold_and_warm(*arguments):
    """The seconds of two runs with one new cache, and the second one's answers."""
    seconds = []
    with TemporaryDirectory() as cache:
        environment = os.environ | {"PYTENSOR_FLAGS": f"base_compiledir={cache}"}
        for _ in range(2):
            start = time.perf_counter()
            done = subprocess.run([sys.executable, *arguments], env=environment, capture_output=True, check=True)
            seconds.append(time.perf_counter() - start)
    return *seconds, json.loads(done.stdout.splitlines()[-1])


def main():
    compileall.compile_dir(HERE.parents[1] / "bayesnet", quiet=1)  # as installing does, for the peers too
    pairs = [(HERE / f"{name}.yaml", HERE / "by_hand" / f"{name}.py") for name in ("floods", "routing")]
    pairs += zip(map(Path, sys.argv[1::2]), sys.argv[2::2], strict=True)
    table(
        "Model", "By hand, cold / warm", "bayesnet, cold / warm", "Ratio", "Effective draws, by hand / ours", "Missed"
    )
    for spec, by_hand in pairs:
        (their_cold, their_warm, theirs), (cold, warm, ours) = cold_and_warm(by_hand), cold_and_warm("-c", OURS, spec)
        ratios, aims = (their_cold / cold, their_warm / warm), (10, 6) if spec.stem == "spot_weld" else (5, 2)
        row(
            spec.stem,
            f"{their_cold:.1f} / {their_warm:.1f} s",
            f"{cold:.1f} / {warm:.1f} s",
            "{:.1f} / {:.1f}".format(*ratios),
            f"{theirs['min_ess']:,.0f} / {ours['min_ess']:,.0f}",
            missed(cold=ratios[0] >= aims[0], warm=ratios[1] >= aims[1], draws=ours["min_ess"] >= theirs["min_ess"]),
        )
        print(f"by hand: {theirs}\nbayesnet: {ours}", file=sys.stderr)


if __name__ == "__main__":
    main()
