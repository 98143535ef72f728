"""The papers' experiments. Run each with ``python -m experiments.papers.NAME``."""
