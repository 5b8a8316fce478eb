name: A discrete diagram, solved exactly

parameters:
  weld: {states: [sound, cracked], probs: [0.9, 0.1]}

decisions:
  inspect: [no, yes]
  repair: {options: [no, yes], observes: [finding]}

chances:
  finding:
    states: [clear, flaw]
    by: [inspect, weld]
    probs:
      no: [1, 0]
      yes: {sound: [0.95, 0.05], cracked: [0.2, 0.8]}

submodels:
  upkeep:
    by: [repair, weld]
    table: {yes: 20, no: {sound: 0, cracked: 150}}

losses:
  cost: upkeep + 3 * (inspect == "yes")
