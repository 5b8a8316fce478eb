name: How much phosphorus a town may release into its lake
description: >
  A shallow lake tips into a polluted state once its phosphorus passes a threshold that nobody knows. The model and
  its ranges are those of EMA Workbench's example. The town sets its yearly release by a rule that watches the lake.

coords:
  level: {start: 0.01, stop: 1.5, step: 0.005}

constants:
  benefit_of_a_unit: 0.4

parameters:
  outflow: {range: [0.1, 0.45], description: The share of phosphorus that leaves in a year}
  recycling: {range: [2, 4.5], description: How sharply the sediment gives phosphorus back}
  natural_mean: {range: [0.01, 0.05]}
  natural_sd: {range: [0.001, 0.005]}
  patience: {range: [0.93, 0.99], description: The discount factor}

chances:
  natural: {distribution: LogNormal, mean: natural_mean, sd: natural_sd, dims: time}

decisions:
  most: {range: [0.01, 0.1], description: The release into a clean lake}
  alarm: {range: [0.05, 0.8], description: The level of phosphorus at which the release has fallen to its least}

dynamics:
  lake:
    time: {start: 0, stop: 99, step: 1}
    method: discrete
    stocks:
      phosphorus:
        initial: 0
        next: (1 - outflow) * phosphorus + recycled + release + natural
    flows:
      recycled: phosphorus ** recycling / (1 + phosphorus ** recycling)
      release: 0.01 + (most - 0.01) * max(1 - (phosphorus / alarm) ** 3, 0)

submodels:
  tipping_point:
    formula: min(level if level ** recycling / (1 + level ** recycling) > outflow * level else 1.5)
    description: The least level at which the sediment gives back more than flows out

utilities:
  economy: {formula: sum(benefit_of_a_unit * lake.release * patience ** time), description: The town's discounted gain}
  reliability: {formula: mean(lake.phosphorus < tipping_point), description: The share of years below the tipping point}

losses:
  pollution: {formula: max(lake.phosphorus), description: The highest level of phosphorus}
