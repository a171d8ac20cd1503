"""One file for each algorithm. To make your own, copy one: docs/extending.md says how."""
