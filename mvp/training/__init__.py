"""The lake's training loop, its state and its measurements."""
