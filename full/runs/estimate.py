"""These names have moved."""

# ruff: noqa: F401
from full.runs.preflight import Costs, elapsed, seconds, total
