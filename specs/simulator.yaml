name: A simulator that is run for you
description: The runs are made once, and are kept in cooling_runs.csv. The measurements are simulated.

parameters:
  conductance: Uniform(lower=0.5, upper=3)

chances:
  power: Triangular(lower=40, upper=100, c=60)

decisions:
  fins: [4, 8, 12, 16]

emulators:
  cooling:
    python: heat_sink.py:temperature
    inputs: [conductance, power, fins]
    output: temperature
    design: 40
    timeout: 60
    accuracy: 1
    unit: °C

observations:
  bench:
    of: cooling
    noise: 1
    data: {temperature: [53.9, 70.1], watts: [50, 80]}
    column: temperature
    given: {power: watts, fins: 4}

losses:
  cost: 0.5 * fins + max(cooling - 55, 0)
