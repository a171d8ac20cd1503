"""These names have moved."""

# ruff: noqa: F401
from full.flags import CHECKPOINT_EVERY, DEVICES
from full.flags import MachineFlags as Running
