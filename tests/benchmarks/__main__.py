"""Benchmarks: python -m tests.benchmarks [NAME...] [--brief]

The names are lake, sac, algorithms, paths, stacks, simulators, long, gpu and report. With none, it
runs the first two. The peers come with the extra `bench`. Leave the machine idle.
"""

import argparse
import importlib
import platform
from importlib.metadata import distributions

import torch

from mvp.lab.execution.machine import cores

NAMES = ("lake", "sac", "algorithms", "paths", "stacks", "simulators", "long", "gpu", "report")

parser = argparse.ArgumentParser(usage=__doc__)
parser.add_argument("names", nargs="*")
parser.add_argument("--brief", action="store_true", help="a small part of each, to try it out")
arguments = parser.parse_args()
if unknown := set(arguments.names) - set(NAMES):
    parser.error(f"no benchmark is called {unknown.pop()}")

libraries = ("torch", "mujoco", "stable_baselines3", "sbx-rl", "jax")
versions = [f"{d.name} {d.version}" for name in libraries for d in distributions(name=name)]
print(f"{platform.platform()}, {cores()} cores, {torch.backends.cpu.get_cpu_capability()}")
print(", ".join(versions))
for name in arguments.names or NAMES[:2]:
    importlib.import_module(f"tests.benchmarks.{name}").main(arguments.brief)
