"""Bootstrap replicates, sixteen at a time."""
