"""Speed and accuracy beside the peers. Run each with ``python -m experiments.benchmarks.NAME``."""
