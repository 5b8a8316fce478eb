"""From the graph to a log density, a PyMC model and the forward function, all by one replay of its nodes."""
