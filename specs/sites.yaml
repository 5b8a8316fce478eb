name: Which wells to treat
description: A hierarchy over wells, and a choice for each under a budget. The data are simulated.

coords:
  well: {data: data/simulated_wells.csv, column: name}

constants:
  people: {data: data/simulated_wells.csv, at: {well: name}}
  price: {data: data/simulated_wells.csv, at: {well: name}}

parameters:
  typical: Normal(mu=2, sigma=1)
  level: {distribution: "Normal(mu=typical, sigma=0.6)", dims: [well]}

observations:
  samples:
    of: level
    noise: 0.4
    data: {well: [Ford, Ford, Mill, Quarry], level: [2.9, 3.2, 1.4, 2.3]}
    at: {well: well}

decisions:
  treat: {options: [0, 1], dims: [well], baseline: 0}

submodels:
  harm: {lookup: {of: level, data: {x: [0, 2, 4], y: [0, 0.02, 0.2]}, outside: hold}}

constraints:
  budget: sum(price * treat) <= 60

losses:
  cost: sum(price * treat + people * harm * (1 - treat))
