"""These names have moved."""

# ruff: noqa: F401
from full.runs.folders import RECORDED_RUNS as SHELF
