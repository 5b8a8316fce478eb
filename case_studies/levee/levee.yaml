name: Levee height at Hawkinsville
description: >-
  How high should a levee on the Ocmulgee River be? The floods are measured (1910 to 1949).
  The river's cross-section, the damages and the costs are illustrative, so this is not advice for the real town.

modules:
  hydrology: hydrology.yaml
  hydraulics: {spec: hydraulics.yaml, inputs: {discharge: hydrology.hawkinsville}}
  economics: {spec: economics.yaml, inputs: {level: hydraulics.stage, height: height}}

decisions:
  height:
    options: [0, 0.5, 1, 1.5, 2, 2.5, 3, 3.5]
    unit: m
    description: Of the levee, above the bank.

losses:
  treasury:
    formula: economics.upkeep + economics.damage
    unit: $ million a year
    description: The levee and the flood damage count alike.
  residents:
    formula: economics.upkeep + economics.damage + 200 * (economics.overtopping > 0)
    unit: $ million a year
    description: Being flooded at all costs far more than the property that is lost.
  engineer:
    formula: quantile_loss(economics.bank + height, hydraulics.stage, q=0.98)
    unit: m
    description: A crest that is too low is 49 times worse than one too high, which aims at the 50-year flood.
