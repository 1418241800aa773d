"""The sky map of the color excess ratio E(BP-Ks) / E(BP-RP) (Zhao et al., section 5)."""
