"""The demo and the digits example, with the papers' experiments in ``papers`` and timings in ``benchmarks``."""
