name: A module with a simulator, over two sites  # the data are simulated
coords: {site: [north, south]}
constants: {load: {value: [2, 3], dims: site}}
modules:
  beam:
    inputs: {load: load}
    spec:
      constants: {load: 2}
      parameters: {stiffness: "Uniform(1, 3)"}
      emulators:
        sag: {python: "model.py:sag", inputs: [load, stiffness], output: sag, runs: runs.csv, design: {size: 20, ranges: {load: [1, 4]}}}
discrepancies: {real: {of: beam.sag, sd: 0.1}}
observations: {seen: {of: real, noise: 0.1, data: {site: [north, south], y: [1.2, 1.8]}, column: y, at: {site: site}}}
decisions: {prop: {options: [0, 1], dims: site}}
losses: {cost: sum(1.5 * prop + (1 - prop) * real)}
