name: Two shops from one model
description: Each use of a module has its own unknowns and data.

modules:
  town: {spec: first.yaml, inputs: {stock: 0.6 * order}}
  station: {spec: first.yaml, inputs: {stock: 0.4 * order, demand_level: "Normal(mu=90, sigma=5)"}}

decisions:
  order: [180, 200, 220, 240]

utilities:
  profit: town.profit + station.profit
