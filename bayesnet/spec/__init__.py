"""From YAML, formulas and tables to checked nodes in a graph. Nothing here runs a user's code."""
