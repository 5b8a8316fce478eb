parameters:
  location: Normal(mu=30, sigma=20)
  spread: HalfNormal(sigma=25)
chances:
  flood: Gumbel(mu=location, beta=spread)
observations:
  record: {of: flood, data: ../../case_studies/levee/data/ocmulgee.csv, column: macon}
decisions:
  capacity: [40, 60, 80, 100, 120]
losses:
  cost: capacity + 20 * max(flood - capacity, 0)
