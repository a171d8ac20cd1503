import os

# Tests run side by side and use small networks, where more threads only get in each other's way.
os.environ["OMP_NUM_THREADS"] = "1"
