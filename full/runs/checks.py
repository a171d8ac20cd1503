"""These names have moved."""

# ruff: noqa: F401
from full.runs.preflight import require_terrain, warnings_for
from full.runs.preflight import warn_of_settings as warn_of_slips
