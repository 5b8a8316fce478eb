name: Floods on the Ocmulgee
description: The hydrologists' model of a year's peak flow, at Macon and downstream at Hawkinsville.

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

discrepancies:
  log_peak:
    of: routed
    over: [macon]
    sd: HalfNormal(sigma=0.15)
    description: Small and large floods may be routed differently from what the model says.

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

assumptions:
  - text: Future floods are like those of 1910 to 1949, and each year is independent of the last.
    data: high
    resources: low
    technical: low
    effect: high
    cautious: false
  - text: Yearly peaks follow a Weibull distribution, also beyond the largest on record.
    data: high
    resources: low
    technical: low
    effect: medium
