"""Simulated catalogs with a known truth, for the default run, tests and benchmarks."""
