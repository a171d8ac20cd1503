"""What surrounds one stack of runs: checks, resources, live files and checkpoints."""
