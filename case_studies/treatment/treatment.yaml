name: A new treatment
description: >-
  Should a new treatment replace standard care, and is more research worth its cost? The model is the decision tree of
  Ades, Lu and Claxton (2004). The population and the studies' costs are illustrative.

population: 1000

constants:
  years: {value: 30, description: Remaining life.}
  qaly:
    value: 75000
    unit: $
    description: Willingness to pay for a quality-adjusted life year.
    sweep: [10000, 25000, 50000, 75000, 100000, 150000]
  event_cost: {value: 200000, unit: $}
  drug_cost: {value: 15000, unit: $}
  side_effect_cost: {value: 100000, unit: $}

parameters:
  event_risk:
    distribution: Beta(alpha=15, beta=85)
    description: Of a critical event, under standard care.
  log_odds_ratio:
    distribution: Normal(mu=-1.5, sigma=sqrt(1 / 3))
    description: The new treatment's effect on that risk.
  side_effect_risk:
    distribution: Beta(alpha=3, beta=9)
    description: A side effect costs one quality-adjusted life year, and its care.
  logit_quality:
    distribution: Normal(mu=0.6, sigma=sqrt(1 / 6))
    description: Quality of life after an event, on the logit scale.

decisions:
  treatment: {options: [standard, new], baseline: standard}

submodels:
  risk: expit(logit(event_risk) + log_odds_ratio * (treatment == "new"))
  lifetime:
    formula: qaly * years
    description: The worth of a life with no event.
  after_event: lifetime * (1 + expit(logit_quality)) / 2 - event_cost
  burden:
    by: treatment
    table:
      standard: 0
      new: drug_cost + side_effect_risk * (qaly + side_effect_cost)

studies:
  side_effect_study:
    likelihood: Binomial(n=size, p=side_effect_risk)
    size: 60
    sizes: [15, 30, 60, 120, 240, 480]
    cost: {fixed: 500000, each: 4000}
  quality_study:
    of: logit_quality
    noise: sqrt(2)
    size: 100
    cost: {fixed: 200000, each: 1000}
  trial:
    likelihood: Binomial(n=size, p=risk)
    given: {treatment: [standard, new]}
    size: 200
    cost: {fixed: 2000000, each: 6500}

utilities:
  net_benefit:
    formula: risk * after_event + (1 - risk) * lifetime - burden
    unit: $
    description: For one patient.
