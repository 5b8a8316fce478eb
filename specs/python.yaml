name: A submodel in Python
description: The assays are simulated.

parameters:
  rate: LogNormal(mu=-2, sigma=1)

decisions:
  wait: [10, 20, 30]

submodels:
  residue: {python: decay.py:remaining, inputs: {rate: rate, days: wait}}

observations:
  assays: {of: residue, noise: 3, data: {day: [2, 5, 9], residue: [77, 58, 33]}, given: {wait: day}}

losses:
  cost: wait + 100 * (residue > 10)
