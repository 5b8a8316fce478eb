parameters:
  share: Normal(mu=1, sigma=0.3)
  scatter: HalfNormal(sigma=10)
decisions:
  release: [30, 40, 50, 60, 70]
discrepancies:
  routed: {of: share * release, over: [release], sd: HalfNormal(sigma=5)}
chances:
  peak: Normal(mu=routed, sigma=scatter)
observations:
  record:
    of: peak
    data: ../../case_studies/levee/data/ocmulgee.csv
    column: hawkinsville
    given: {release: macon}
losses:
  cost: 5 * max(peak - 50, 0) - release
