name: When to cut contacts in a flu pandemic
description: >
  A new strain starts in the developing world (south) and may reach the West. Nobody can give probabilities for its
  traits, so they are ranges. The epidemic is that of Pruyt, Kwakkel and Hamarat (2013), with the ranges of EMA
  Workbench's example. The policy and its costs are this example's own, and are only illustrative.

coords:
  region: [west, south]
  time: {start: 0, stop: 48, step: 0.25}

constants:
  population: {value: [6e8, 3e9], dims: region}
  first_cases: {value: [0, 10], dims: region}
  season: {value: [5, 1.5], dims: region, description: The phase of seasonal immunity}
  most_contacts: {value: [100, 200], dims: region}
  cost_of_a_month: {value: 150000, description: "What a month with no contacts at all is worth, in deaths"}

parameters:
  infectivity: {range: [0, 0.15], dims: region, description: The chance of infection in one contact}
  contacts: {range: [10, most_contacts], dims: region, description: In a normal month}
  travel: {range: [0, 0.9], description: Contacts with the other region in a month}
  fatality: {range: [0.0001, 0.1], dims: region}
  recovery_time: {range: [0.1, 0.75], dims: region, description: In months}
  first_immune: {range: [0, 0.5], dims: region}
  always_immune: {range: [0, 0.5], dims: region}
  seasonally_immune: {range: [0, 0.5], dims: region}
  immunity_time: {range: [0.5, 2], dims: region}
  caution: {range: [0.01, 5], dims: region, description: How soon people avoid each other of their own accord}

decisions:
  cut: {range: [0, 0.9], baseline: 0, description: The share of contacts that the West forbids while measures are on}
  trigger:
    range: [-8, 0]
    baseline: -8
    description: >
      Measures are on while the expected toll of those now ill is above 10 to this power, as a share of the
      population. At -8 they are on throughout, which is a fixed policy.

dynamics:
  flu:
    time: {start: 0, stop: 48, step: 0.0625}
    method: rk4
    stocks:
      susceptible: {initial: (1 - first_immune) * population, rate: -infections - immunising}
      immune: {initial: first_immune * population, rate: immunising}
      infected: {initial: first_cases, rate: infections - leaving}
      recovered: {initial: 0, dims: region, rate: (1 - fatality) * leaving}
      dead: {initial: 0, dims: region, rate: fatality * leaving}
      months_lost: {initial: 0, rate: cut * measures}
    flows:
      living: susceptible + immune + infected + recovered
      prevalence: max(infected, 0) / living
      leaving: infected / recovery_time
      meeting: contacts * (1 - prevalence ** (1 / caution)) * (1 - cut * measures * (region == "west"))
      infections: infectivity * susceptible * (meeting * prevalence + travel * roll(prevalence))
      in_season: always_immune + seasonally_immune / 2 * (1 + sin(time / 2 + season))
      most_immune: at(always_immune + seasonally_immune, region="west")
      immunising: clip(min(in_season, most_immune) * living - immune, -immune, susceptible) / immunity_time
      reported: {smooth: 'at(fatality * prevalence, region="west")', time: 0.25}
      measures: {smooth: reported > 10 ** trigger or trigger <= -8, time: 0.25}

submodels:
  deaths: {formula: 'final(flu.dead["west"])', description: In the West}
  disruption: {formula: final(flu.months_lost), description: Months of contact that the measures take}

losses:
  burden: {formula: (deaths + cost_of_a_month * disruption) / 1e6, unit: million deaths}
