"""Monte Carlo estimates, looked up in a study's results and rounded to suit their errors."""

import math
import re
from typing import NamedTuple

from kcde_cli.report.study.markup import Math, Text
from kcde_cli.results.records import Key, Results

ABSENT = "-"
_MOST_PLACES = 6


class Estimate(NamedTuple):
    """A figure, its Monte Carlo standard error, and how many replications gave it."""

    value: float = math.nan
    mcse: float = math.nan
    used: int = 0

    @property
    def places(self) -> int:
        """The decimals that show two digits of the error or, with no error, four of the value."""
        scale = self.mcse if self.mcse > 1e-6 * abs(self.value) else abs(self.value) / 100
        return max(0, 1 - math.floor(math.log10(scale))) if 0 < scale < math.inf else 0

    def rounded(self, at_least: int = 0) -> tuple[str, str]:
        """The value and the error, to the same number of decimals, or with exponents if tiny."""
        if not math.isfinite(self.value):
            return ABSENT, ABSENT
        places = max(self.places, at_least)
        if places > _MOST_PLACES and abs(self.value) < 1e-3:
            return f"{self.value:.3e}", _or_absent(self.mcse, ".1e")
        return f"{self.value:z.{places}f}", _or_absent(self.mcse, f"z.{places}f")

    def scientific(self) -> tuple[str, str]:
        """The value and the error, as the paper writes its numbers."""
        return _or_absent(self.value, ".2e"), _or_absent(self.mcse, ".1e")

    def inline(self) -> Text:
        """As in 0.937 ± 0.022 or, with the exponent shared, (4.02 ± 0.11)e-10."""
        size = max(abs(self.value), self.mcse)
        if self.places > _MOST_PLACES and size < 1e-3 and math.isfinite(self.mcse):
            power = math.floor(math.log10(size))
            digits = Estimate(self.value / 10.0**power, self.mcse / 10.0**power).inline()
            return formula(f"({digits})e{power:03d}")
        value, error = self.rounded()
        return formula(value if error == ABSENT or self.mcse == 0 else f"{value} ± {error}")


def formula(plain: str) -> Text:
    """Numbers that are already rounded, set as mathematics in LaTeX."""
    if plain == ABSENT:
        return plain
    latex = re.sub(r"e\+?(-?)0*(\d+)", r"{\\cdot}10^{\1\2}", plain)
    return Math(plain, latex.replace("±", r"\pm "))


def seconds(value: float) -> str:
    """A time to three significant digits, with no exponent."""
    if not value > 0:
        return ABSENT
    return f"{value:.{max(0, 2 - math.floor(math.log10(value)))}f}"


def _or_absent(value: float, style: str) -> str:
    return format(value, style) if math.isfinite(value) else ABSENT


class Estimates:
    """A study's summary and timings, by cell."""

    def __init__(self, results: Results) -> None:
        self.config = results.manifest.config
        self._estimates = {
            (row.model, row.kernel, row.selector, row.n, row.quantity): Estimate(
                row.value, row.mcse, row.used
            )
            for row in results.summary.itertuples()
        }
        self._timings = {
            (row.model, row.kernel, row.selector, row.n): (row.cpu_seconds, row.replications)
            for row in results.timings.itertuples()
        }

    def get(self, cell: Key, quantity: str) -> Estimate:
        """One figure of a cell; an empty estimate if it has none."""
        return self._estimates.get((*cell, quantity), Estimate())

    def used(self, cell: Key) -> str:
        """How many of the cell's replications were usable."""
        return str(self.get(cell, "ise").used)

    def cell_time(self, cell: Key) -> str:
        """CPU seconds for all the cell's replications."""
        return seconds(self._timings.get(cell, (0, 1))[0])

    def replication_time(self, cell: Key, unit: float = 1) -> str:
        """Mean CPU time of one replication, in `unit` seconds."""
        total, count = self._timings.get(cell, (0, 1))
        return seconds(total / count / unit)
