"""The GPU tier: SAC with output feature normalisation on DeepMind Control."""
