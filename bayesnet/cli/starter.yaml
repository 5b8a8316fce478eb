# yaml-language-server: $schema=bayesnet.schema.json
name: How many spare pumps to hold
description: A starter, with simulated data. Check it with `bayesnet check`, and run it with `bayesnet run`.

constants:
  outage_cost: {value: 40, unit: $ thousand}

parameters:                      # unknown, with one true value
  failure_rate:
    distribution: LogNormal
    quantiles: {0.05: 0.5, 0.95: 6}
    description: Failures in a year.

chances:                         # vary from row to row, and in the future
  failures: Poisson(mu=failure_rate)

observations:                    # or `data: failures.csv`, with a `column`
  past_years: {of: failures, data: [2, 4, 1]}

studies:                         # data that could be collected
  sister_plant: {of: failures, size: 10, cost: 1}

decisions:
  spares: [0, 1, 2, 3, 4, 5, 6]

losses:                          # or `utilities`, which are maximised
  cost:
    formula: 6 * spares + outage_cost * max(failures - spares, 0)
    unit: $ thousand

scenarios:
  dear_outages: {outage_cost: 120}

assumptions:
  - {text: Pumps fail independently of each other., data: low, resources: low, technical: low, effect: medium}
