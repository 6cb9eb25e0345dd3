"""Linear and quadratic discriminant analysis, from the class moments."""
