"""Intrinsic colors from stellar parameters, after Zhao et al. (2024)."""
