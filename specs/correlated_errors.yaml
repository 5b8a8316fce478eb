name: A trend, measured with errors that drift
description: The readings are simulated.

constants:
  year: 10

parameters:
  start: Normal(mu=0, sigma=5)
  trend: Normal(mu=0, sigma=1)

submodels:
  level: start + trend * year

observations:
  gauge:
    of: level
    noise: HalfNormal(sigma=1)
    correlation: {over: year, lengthscale: 2}
    data: {year: [0, 1, 2, 3, 5, 6, 7], level: [0.9, 1.5, 1.7, 1.6, 2.4, 3.1, 3.2]}
    given: {year: year}
