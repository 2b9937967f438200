"""Crow and Watts' limit, from nearest-neighbour estimates of divergence."""
