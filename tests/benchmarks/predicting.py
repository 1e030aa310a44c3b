"""Times `kcde predict` on 100,000 new rows, as a whole process. Each fit has 1,000 rows."""

import os
import subprocess
import sys
import tempfile
from pathlib import Path

import numpy as np

import kcde_cli as kcde

CASES = [(model, "auto") for model in ("model-3.6", "claims", "count-regression", "additive-5")]
CASES += [("model-3.6", "lscv"), ("additive-5", "lscv")]


def seconds(name, selector, folder):
    model, rng = kcde.model(name), np.random.default_rng(1)
    old, new = (model.table(model.sample(n, rng)) for n in (1000, 100_000))
    kcde.fit_conditional(old.drop(columns="y"), old["y"], selector=selector).save(folder / "fit")
    new.drop(columns="y").to_csv(folder / "new.csv", index=False)
    command = [sys.executable, "-m", "kcde_cli", "predict", "fit", "new.csv", "--out", "out.csv"]
    before = sum(os.times()[2:4])  # the CPU time of finished child processes; 0 on Windows
    subprocess.run(command, cwd=folder, check=True, capture_output=True)
    return sum(os.times()[2:4]) - before


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as scratch:
        for case in CASES:
            print(*case, f"{seconds(*case, Path(scratch)):.1f} CPU s", flush=True)
