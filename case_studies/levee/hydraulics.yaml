name: Water level at the town
description: The river engineers' backwater model, known through 60 runs.

constants:
  discharge: {value: 50, unit: "1,000 ft³/s", description: The peak flow.}

parameters:
  roughness:
    distribution: Triangular(lower=0.025, mode=0.035, upper=0.05)
    description: Manning's n of the channel. No data inform it.
    source: Illustrative.

emulators:
  stage:
    runs: data/hydraulic_runs.csv
    inputs: {discharge: discharge, manning_n: roughness}
    output: stage
    unit: m
    description: Water level at the town.
    source: Simulated by hydraulics.py, for an invented reach.

studies:
  channel_survey:
    of: roughness
    noise: 0.005
    size: 4
    cost: 0.01
    description: Measure the roughness at four cross-sections. Its cost is spread like the levee's.
    source: Illustrative.

assumptions:
  - text: The peak flow is steady, so the floodplain stores none of it.
    data: low
    resources: medium
    technical: low
    effect: medium
    cautious: true
