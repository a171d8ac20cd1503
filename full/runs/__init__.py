"""One run on disk: its folder, checkpoints and logs, and how it starts, forks and loads."""
