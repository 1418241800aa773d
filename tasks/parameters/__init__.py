"""Wang et al. (2022): magnitudes to Teff, log g and [Fe/H] by an ensemble of perturbed SVRs."""
