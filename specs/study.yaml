name: Is a trial worth its cost?

population: 200

parameters:
  effect: Normal(mu=1, sigma=3)

chances:
  response: Normal(mu=effect, sigma=10)

decisions:
  action: [keep, adopt]

studies:
  trial: {of: response, size: 40, sizes: [10, 20, 40, 80, 160, 320], cost: {fixed: 10, each: 0.3}}

utilities:
  benefit: response * (action == "adopt")
