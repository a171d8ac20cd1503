"""The training loop, its state and its measurements. They know no algorithm."""
