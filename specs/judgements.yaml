name: A bid from experts' figures
description: The figures are invented.

parameters:
  labour: {distribution: LogNormal, quantiles: {0.05: 20, 0.95: 55}, unit: $k}
  steel: {distribution: Gamma, mean: 30, sd: 6, unit: $k}
  delay: {distribution: "PERT(lower=0, mode=1, upper=6)", unit: month}
  rival_bid:
    distribution: Normal
    unit: $k
    experts:
      sales: {quantiles: {0.1: 85, 0.9: 115}, weight: 2}
      finance: {mean: 110, sd: 15}

correlations:
  - {between: [labour, delay], rank: 0.6}

constants:
  penalty: {value: 2, unit: $k / month}

decisions:
  bid: {options: [85, 95, 105, 115], unit: $k}

utilities:
  profit: {formula: (bid < rival_bid) * (bid - labour - steel - penalty * delay), unit: $k}

scenarios:
  harsh_contract: {penalty: 20}
  dear_steel: {steel: "Normal(mu=45, sigma=6)"}

assumptions:
  - {text: There is only one rival., data: medium, resources: low, technical: low, effect: high, cautious: false}
