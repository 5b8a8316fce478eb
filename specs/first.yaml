name: How much to stock

parameters:
  demand_level: Normal(mu=100, sigma=30)

chances:
  demand: Normal(mu=demand_level, sigma=15)

observations:
  past_weeks: {of: demand, data: [112, 96, 131, 118]}  # simulated

decisions:
  stock: [100, 115, 130, 145]

utilities:
  profit: 5 * min(demand, stock) - 2 * stock

losses:
  disappointment: quantile_loss(stock, demand, q=0.95)
