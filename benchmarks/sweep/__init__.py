"""The cases of the sweep. Each module has a table from a name to a function of `Inputs`."""
