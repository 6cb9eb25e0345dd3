"""How often the default intervals hold the truth, in seeded simulations."""
