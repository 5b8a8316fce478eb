name: When to close a school in an outbreak

parameters:
  transmission: LogNormal(mu=0.4, sigma=0.4)
  recovery_time: LogNormal(mu=0.8, sigma=0.3)

decisions:
  threshold:
    options: [5, 20, 60, 1000]
    current: 1000
    description: The school closes once this many are known to be ill

dynamics:
  school:
    time: {start: 0, stop: 40, step: 0.25}
    method: rk4
    stocks:
      susceptible: {initial: 799, rate: -infections}
      ill: {initial: 1, rate: infections - ill / recovery_time}
    flows:
      infections: transmission * (1 - 0.7 * closed) * susceptible * ill / 800
      known: {smooth: ill, time: 1, order: 2}
      closed: {trigger: known > threshold, until: known < 1}

observations:
  last_time:  # simulated
    likelihood: Poisson(mu=school.ill)
    data: {day: [2, 4, 6, 8, 10, 12], ill: [7, 52, 196, 247, 153, 78]}
    column: ill
    at: {time: day}

losses:
  harm: 800 - final(school.susceptible) + 8 * integral(school.closed)
