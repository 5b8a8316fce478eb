name: Data that may not feed back
description: The readings are simulated.

parameters:
  level: Normal(mu=0, sigma=10)
  bias: Normal(mu=0, sigma=1)

observations:
  laboratory: {of: level, noise: 0.5, data: [4.8, 5.3, 5.1]}
  field_kit: {of: level + bias, noise: 0.2, data: [6.1, 5.9, 6.2, 6.0], cut: true}
