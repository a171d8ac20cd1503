"""The GPU tier: actor-critic algorithms, with output feature normalisation, on control tasks."""

import os

# By default PyTorch's idle threads spin while they wait for each other. If another program has a
# core, they then keep the awaited thread from running. PyTorch reads this once, as it loads.
os.environ.setdefault("OMP_WAIT_POLICY", "PASSIVE")
