"""The quick sampler over many seeds: does it match quadrature, or refuse, or give a wrong answer?"""

import sys
from collections import Counter
from pathlib import Path

sys.path.insert(0, str(Path(__file__).parents[1]))

from tables import row, table
from test_sampler import HARD, assert_matches_quadrature, diagram_of, tempered

from bayesnet.inference.chains import HandOver
from bayesnet.threads import single_threaded

VERDICTS = ("Right", "Handed over", "Wrong")
table("Posterior", *VERDICTS)
for name, (priors, observations, *_) in HARD.items():
    verdicts = Counter()
    for seed in range(20):
        try:
            with single_threaded():
                assert_matches_quadrature(name, tempered(diagram_of(priors, observations), seed).values)
            verdicts["Right"] += 1
        except HandOver:
            verdicts["Handed over"] += 1
        except AssertionError:
            verdicts["Wrong"] += 1
    row(name, *(verdicts[each] for each in VERDICTS))
