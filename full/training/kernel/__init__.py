"""SAC's update as one compiled function. `cpu.py` decides when it may stand in for `sac.py`."""
