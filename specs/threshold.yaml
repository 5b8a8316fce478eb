name: Approximate Bayesian computation
description: The heads are simulated. Those near the well count more.

constants:
  distance: 100

parameters:
  drawdown: Uniform(lower=0, upper=10)

submodels:
  head: 20 - drawdown * exp(-distance / 300)

observations:
  wells:
    of: head
    statistic: rmse
    threshold: 0.5
    weights: weight
    data: {distance: [50, 200, 600], head: [16.5, 18.1, 19.2], weight: [3, 2, 1]}
    given: {distance: distance}
