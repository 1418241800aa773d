"""Timings and accuracy checks, each beside its best alternative."""
