"""What the benchmarks share."""

import platform
import subprocess
import time

import psutil


def seconds(function, budget=1.0, most=7):
    """The best of a few runs, and the result. A slow function runs once."""
    times = []
    while not times or (sum(times) < budget and len(times) < most):
        start = time.perf_counter()
        result = function()
        times.append(time.perf_counter() - start)
    return min(times), result


def process_seconds(*command, budget=8.0):
    """The same for a whole process."""
    return seconds(lambda: subprocess.run(command, check=True, capture_output=True), budget)[0]


def machine():
    memory = psutil.virtual_memory().total / 2**30
    return (
        f"{platform.system()} {platform.machine()}, {psutil.cpu_count()} cores, {memory:.0f} GiB, "
        f"Python {platform.python_version()}"
    )
