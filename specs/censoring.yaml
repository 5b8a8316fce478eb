name: Lifetimes, some of them not yet over
description: The lifetimes are simulated.

parameters:
  shape: LogNormal(mu=0.5, sigma=0.5)
  life: LogNormal(mu=2, sigma=1)

chances:
  failure: Weibull(alpha=shape, beta=life)

observations:
  pumps:
    of: failure
    data: {years: [3.1, 7.4, 5.2, 9, 9, 8.3], running: [0, 0, 0, 1, 1, 0]}
    column: years
    censored: {at_least: running}

decisions:
  replace_after: {range: [1, 12]}

losses:
  yearly_cost: (1 + 5 * (failure < replace_after)) / replace_after
