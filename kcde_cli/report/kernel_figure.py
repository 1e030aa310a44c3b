"""Figure 1.1 of the thesis, the kernels: `python -m kcde_cli.report.kernel_figure FILE`."""

import os
import sys
from pathlib import Path

if __name__ == "__main__":
    os.environ["MPLBACKEND"] = "agg"  # before matplotlib reads it, as the kcde command does

import numpy as np
from matplotlib.figure import Figure

from kcde_cli.conditional.registry import KERNELS
from kcde_cli.report.canvas import INK, LIGHT, WIDTH, render, styled
from kcde_cli.writing import write_whole


def kernel_figure() -> Figure:
    """Every conditional kernel on the same axes, so that their widths compare."""
    names = list(KERNELS)
    rows = -(-len(names) // 4)
    figure = Figure(figsize=(WIDTH, 1.6 * rows), layout="constrained")
    grid = figure.subplots(rows, 4, sharex=True, sharey=True, squeeze=False)
    u = np.linspace(-3, 3, 1201)
    for axes, name in zip(grid.flat, names, strict=False):
        height = KERNELS.resolve(name).pdf(u)
        axes.fill_between(u, height, color=LIGHT, linewidth=0)
        axes.plot(u, height, color=INK)
        axes.set(title=name, xlabel="u", ylabel="K(u)")
        axes.label_outer()
    return figure


if __name__ == "__main__":
    path = Path(sys.argv[1])
    with styled():
        write_whole(path, render(kernel_figure(), path.suffix[1:])[0])
