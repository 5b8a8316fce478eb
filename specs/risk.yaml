name: A budget, a safety limit and an attitude to risk

constants:
  price: {value: 12, sweep: [8, 10, 12, 14]}

parameters:
  demand: LogNormal(mu=4, sigma=0.4)

decisions:
  plant: {range: [0, 120], baseline: 0}
  backup: [none, diesel]

submodels:
  outlay: 6 * plant + 40 * (backup == "diesel")
  unserved: max(demand - plant - 25 * (backup == "diesel"), 0)
  profit: price * min(demand, plant) - outlay

constraints:
  budget: outlay <= 520
  supply: {formula: unserved == 0, probability: 0.8}

utilities:
  owner: {formula: profit, risk: {attitude: exponential, tolerance: 200}}
  council:
    attributes:
      profit: {weight: 0.4, worst: -300, best: 400}
      unserved: {weight: 0.6, worst: 30, best: 0}
