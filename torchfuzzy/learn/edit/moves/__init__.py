"""The moves that annealing makes on a model."""
