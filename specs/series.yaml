name: Build now, or wait and see
description: Demand wanders from year to year, and the second decision knows its first three years.

coords:
  year: {start: 1, stop: 10}

chances:
  change: {distribution: "Normal(mu=0.2, sigma=1)", dims: [year]}

submodels:
  demand: 5 + cumsum(change)
  capacity: first + later * (year > 3)
  earnings: min(max(demand, 0), capacity) - 0.55 * capacity

decisions:
  first: [3, 5, 7]
  later: {options: [0, 2, 4], observes: [{of: demand, until: {year: 3}}]}

utilities:
  worth: sum(discount(earnings, 0.05))
