name: Levee height at Hawkinsville
description: >-
  How high should a levee on the Ocmulgee River be? The floods are measured (1910 to 1949).
  The river's cross-section, the damages and the costs are illustrative, so this is not advice for the real town.

constants:
  bank: {value: 6, unit: m, description: Height of the natural bank above the river bed., source: Illustrative.}
  assets: {value: 60, unit: $ million, description: Value of what a deep flood would destroy., source: Illustrative.}

parameters:
  typical_flood:
    distribution: LogNormal(mu=log(40), sigma=0.7)
    unit: 1,000 ft³/s
    description: Scale of the yearly peak flow at Macon.
  flood_shape:
    distribution: LogNormal(mu=log(2), sigma=0.4)
    description: The smaller it is, the heavier the tail of the floods.
  attenuation:
    distribution: LogNormal(mu=0, sigma=0.3)
    description: Peak flow at Hawkinsville over peak flow at Macon.
  scatter:
    distribution: HalfNormal(sigma=0.3)
    description: How much that ratio varies from flood to flood, on the log scale.
  roughness:
    distribution: Triangular(lower=0.025, upper=0.05, c=0.035)
    description: Manning's n of the channel. No data inform it.
    source: Illustrative.

chances:
  macon:
    distribution: Weibull(alpha=flood_shape, beta=typical_flood)
    unit: 1,000 ft³/s
    description: A year's peak flow at Macon.
  hawkinsville:
    distribution: LogNormal(mu=log_peak, sigma=scatter)
    unit: 1,000 ft³/s
    description: The same flood's peak at Hawkinsville, downstream.

submodels:
  routed:
    formula: log(attenuation * macon)
    description: The routing model, in which a flood keeps a fixed share of its peak.
  overtopping: {formula: "max(stage - bank - height, 0)", unit: m}
  damage:
    formula: assets * (1 - exp(-overtopping / 0.8))
    unit: $ million
    source: Illustrative.
  upkeep:
    formula: 0.9 * height + 0.25 * height ** 2
    unit: $ million a year
    description: The levee's cost, spread over its life.
    source: Illustrative.

discrepancies:
  log_peak:
    of: routed
    over: [macon]
    sd: HalfNormal(sigma=0.15)
    description: Small and large floods may be routed differently from what the model says.

emulators:
  stage:
    runs: data/hydraulic_runs.csv
    inputs: {discharge: hawkinsville, manning_n: roughness}
    output: stage
    unit: m
    description: Water level at the town.
    source: Simulated by hydraulics.py, for an invented reach.

observations:
  macon_record:
    of: macon
    data: data/ocmulgee.csv
    column: macon
    source: Measured. Gumbel and Goldstein (1964), JASA 59, 794-816.
  hawkinsville_record:
    of: hawkinsville
    data: data/ocmulgee.csv
    column: hawkinsville
    given: {macon: macon}
    source: Measured. Gumbel and Goldstein (1964), JASA 59, 794-816.

studies:
  channel_survey:
    of: roughness
    noise: 0.005
    size: 4
    cost: 0.01
    description: Measure the roughness at four cross-sections. Its cost is spread like the levee's.
    source: Illustrative.

decisions:
  height:
    options: [0, 0.5, 1, 1.5, 2, 2.5, 3, 3.5]
    unit: m
    description: Of the levee, above the bank.

losses:
  treasury:
    formula: upkeep + damage
    unit: $ million a year
    description: The levee and the flood damage count alike.
  residents:
    formula: upkeep + damage + 200 * (overtopping > 0)
    unit: $ million a year
    description: Being flooded at all costs far more than the property that is lost.
  engineer:
    formula: quantile_loss(bank + height, stage, q=0.98)
    unit: m
    description: A crest that is too low is 49 times worse than one too high, which aims at the 50-year flood.
