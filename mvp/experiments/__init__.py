"""The lake's named experiments, and their tables."""
