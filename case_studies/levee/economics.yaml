name: Damage and upkeep
description: The economists' damage curve and cost of a levee. All of it is illustrative.

constants:
  level: {value: 7, unit: m, description: The year's highest water above the river bed.}
  height: {value: 0, unit: m, description: "Of the levee, above the bank."}
  bank: {value: 6, unit: m, description: Height of the natural bank above the river bed.}
  assets: {value: 60, unit: $ million, description: Value of what a deep flood would destroy.}

submodels:
  overtopping: {formula: "max(level - bank - height, 0)", unit: m}
  damage:
    formula: assets * (1 - exp(-overtopping / 0.8))
    unit: $ million a year
  upkeep:
    formula: 0.9 * height + 0.25 * height ** 2
    unit: $ million a year
    description: The levee's cost, spread over its life.

assumptions:
  - text: The levee never fails before it is overtopped.
    data: high
    resources: medium
    technical: medium
    effect: high
    cautious: false
