"""Changing an existing model in place: pruning, merging and annealing."""
