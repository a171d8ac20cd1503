"""Running jobs: in which processes, on what machine, and for how long."""
