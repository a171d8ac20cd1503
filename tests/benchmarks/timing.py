"""Each measurement runs in a new process, so that its peak memory is its own."""

import multiprocessing
import os
import sys
import time
from concurrent.futures import ProcessPoolExecutor

import psutil


def isolated(function, *arguments, one_core=True):
    """The function's result, and the process's peak memory in MB."""
    with ProcessPoolExecutor(1, multiprocessing.get_context("spawn")) as executor:
        return executor.submit(_measured, function, arguments, one_core).result()


def _measured(function, arguments, one_core):
    if one_core:
        import torch

        torch.set_num_threads(1)
        if hasattr(os, "sched_setaffinity"):  # JAX starts a thread for every core that it may use
            os.sched_setaffinity(0, {max(os.sched_getaffinity(0))})
    return function(*arguments), peak_megabytes()


def peak_megabytes():
    if sys.platform == "win32":
        return psutil.Process().memory_info().peak_wset / 1e6
    import resource

    peak = resource.getrusage(resource.RUSAGE_SELF).ru_maxrss
    return peak / 1e6 if sys.platform == "darwin" else peak * 1024 / 1e6


def rate(work, seconds=0.6, repeats=3):
    """Units a second, where `work()` returns the units that it did. The best of a few tries.

    The first call is left out: it pays for compiling and loading.
    """
    work()
    rates = []
    for _ in range(repeats):
        start, units = time.perf_counter(), 0
        while time.perf_counter() - start < seconds:
            units += work()
        rates.append(units / (time.perf_counter() - start))
    return max(rates)


def print_row(*cells):
    print("| " + " | ".join(map(str, cells)) + " |", flush=True)


def print_header(title, *cells):
    print(f"\n{title}\n")
    print_row(*cells)
    print("|" + "---|" * len(cells))
