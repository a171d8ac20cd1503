"""Many jobs, on this machine or on a Slurm cluster."""
