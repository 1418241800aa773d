"""MLflow's scoring server and its UI, each in one process on loopback."""
