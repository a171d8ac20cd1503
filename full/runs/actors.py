"""These names have moved."""

# ruff: noqa: F401
from full.runs.trained import describe_recorded, export_actors, load_recorded
