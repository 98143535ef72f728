"""Learners that make a rule of each occupied cell of a grid: SSF and Wang-Mendel."""
