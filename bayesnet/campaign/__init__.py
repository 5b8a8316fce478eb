"""Get runs out of simulators and emulators out of runs: a first design, then more where the analysis needs them."""
