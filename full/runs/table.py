"""These names have moved."""

# ruff: noqa: F401
from full.runs.logs import Table
