name: Rival models
description: The readings are simulated.

parameters:
  truth: {states: [stable, shifted], probs: [0.7, 0.3]}
  shift: Normal(mu=0, sigma=3)

submodels:
  level: {by: truth, table: {stable: 0, shifted: shift}}

observations:
  readings: {of: level, noise: 1, data: [1.1, 0.4, 1.7, 0.6, 1.2]}

decisions:
  action: [wait, recalibrate]

losses:
  cost: 1 if action == "recalibrate" else 3 * abs(level)
