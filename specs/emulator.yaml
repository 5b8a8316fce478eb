name: An emulator, a discrepancy and a calibration
description: The runs and the tests are simulated.

parameters:
  stiffness: Uniform(lower=1, upper=3)

decisions:
  load: [2, 4, 6, 8]

emulators:
  modelled_sag: {runs: data/simulated_beam_runs.csv, inputs: [load, stiffness], output: sag}

discrepancies:
  sag: {of: modelled_sag, over: [load], sd: HalfNormal(sigma=0.3)}

observations:
  tests: {of: sag, noise: 0.05, data: data/simulated_beam_tests.csv, column: sag, given: {load: load}}

utilities:
  worth: load - 50 * (sag > 4)
