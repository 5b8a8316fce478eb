"""From a model to its posterior: the samplers, the choice between them, and checks of the result."""
