"""Epsilon-SVR solvers with a Gaussian kernel: a fast one on landmarks, and libsvm."""
