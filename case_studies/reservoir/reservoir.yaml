name: Releases from a reservoir on the Nile
description: >
  A reservoir opens in 1970, and each year's release must be set for 20 years. The river's mean flow drifts, and is
  learned from the record at Aswan. The reservoir and its costs are this example's own, and are only illustrative.

constants:
  opening: 1970
  capacity: {value: 800, unit: 10⁸ m³}
  demand: {value: 1000, unit: 10⁸ m³, description: A year's need}

parameters:
  first_level: {distribution: "Normal(mu=1100, sigma=200)", unit: 10⁸ m³}

chances:
  weather: {distribution: "Normal(mu=0, sigma=123)", dims: time, description: A year's departure from the mean flow}

decisions:
  release: {range: [400, 1100], dims: time, current: 800, unit: 10⁸ m³, description: Promised ahead}

dynamics:
  river:
    time: {start: 1871, stop: 1990, step: 1}
    method: discrete
    stocks:
      level:
        initial: first_level
        next: level
        noise: 38
        unit: 10⁸ m³
        description: The mean flow in a year
        source: Its noise and the gauge's are about those that fit the whole record best
      storage: {initial: 400, next: water - delivered - spilled if time >= opening else storage, unit: 10⁸ m³}
    flows:
      water: storage + level + weather
      delivered: min(release, max(water, 0))
      spilled: max(water - delivered - capacity, 0)
      shortage: max(demand - delivered, 0)
      broken_promise: release - delivered

observations:
  gauge:
    of: river.level
    noise: 123
    data: nile.csv
    column: flow
    at: {time: year}
    source: The annual flow at Aswan, 1871-1970, from R's datasets

studies:
  sounding:
    description: A survey of how much water is stored
    of: river.storage
    noise: 150
    at: {time: 1971}
    cost: {each: 0.3}

losses:
  harm:
    description: Squared shortages, and twenty times as much for water that was promised and not delivered
    formula: sum((time >= opening) * (river.shortage ** 2 + 20 * river.broken_promise ** 2)) / 1e4
