name: When to close a school in an outbreak

parameters:
  transmission: LogNormal(mu=0.4, sigma=0.4)
  recovery: Beta(alpha=4, beta=6)

decisions:
  threshold:
    options: [5, 20, 60, 1000]
    current: 1000
    description: The school closes once this many are known to be ill

dynamics:
  school:
    time: {start: 0, stop: 40, step: 1}
    method: discrete
    stocks:
      susceptible: {initial: 799, next: susceptible - infections}
      ill: {initial: 1, next: (1 - recovery) * ill + infections}
    flows:
      infections: susceptible * (1 - exp(-transmission * (1 - 0.7 * closed) * ill / 800))
      known: {smooth: ill, time: 2, order: 2}
      closed: {trigger: known > threshold, until: known < 1}

observations:
  last_time:  # simulated
    likelihood: Poisson(mu=school.ill)
    data: {day: [2, 4, 6, 8, 10, 12], ill: [5, 17, 86, 228, 297, 176]}
    column: ill
    at: {time: day}

losses:
  harm: 800 - final(school.susceptible) + 14 * sum(school.closed)
