"""The named experiments on control tasks, and their figures."""
