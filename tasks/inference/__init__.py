"""Everything that a trained model needs to predict.

Each registered model carries a copy of this package under a name of its own, so imports inside it are
relative and never reach the rest of the project.
"""
