name: Pilot first, then invest

parameters:
  worth: Normal(mu=1, sigma=5)

decisions:
  pilot: {options: [skip, run], baseline: skip}
  invest: {options: [hold, go], observes: [signal], baseline: hold}

chances:
  signal: Normal(mu=worth * (pilot == "run"), sigma=2)

utilities:
  profit: worth * (invest == "go") - 0.5 * (pilot == "run")
