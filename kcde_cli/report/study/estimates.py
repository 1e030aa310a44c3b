"""Monte Carlo estimates, looked up in a study's results and rounded to suit their errors."""

import math
import re
from typing import NamedTuple

from kcde_cli.report.study.markup import Math, Text
from kcde_cli.results.records import Key, Results

ABSENT = "-"
ERRORS = "After ± stands the Monte Carlo standard error."
PAIRED = "All selectors see the same samples, and these errors are paired."
_MOST_PLACES = 6  # of decimals; a number that needs more gets an exponent,
_SMALL = 1e-3  # provided that it is below this
_ROUNDING = 1e-6  # an error below this share of its value is taken as none


class SummaryValue(NamedTuple):
    """A figure, its Monte Carlo standard error, and how many replications gave it."""

    value: float = math.nan
    mcse: float = math.nan
    used: int = 0

    @property
    def places(self) -> int:
        """The decimals that show two digits of the error or, with no error, four of the value."""
        scale = self.mcse if self.mcse > _ROUNDING * abs(self.value) else abs(self.value) / 100
        return max(0, 1 - math.floor(math.log10(scale))) if 0 < scale < math.inf else 0

    def rounded(self, at_least: int = 0) -> tuple[str, str]:
        """The value and the error, to the same number of decimals, or with exponents if tiny."""
        if not math.isfinite(self.value):
            return {math.inf: "∞", -math.inf: "-∞"}.get(self.value, ABSENT), ABSENT
        places = max(self.places, at_least)
        if places > _MOST_PLACES and abs(self.value) < _SMALL:
            return f"{self.value:.3e}", _or_absent(self.mcse, ".1e")
        return f"{self.value:z.{places}f}", _or_absent(self.mcse, f"z.{places}f")

    def scientific(self) -> tuple[str, str]:
        """The value and the error, as the paper writes its numbers."""
        return _or_absent(self.value, ".2e"), _or_absent(self.mcse, ".1e")

    def inline(self) -> Text:
        """As in 0.937 ± 0.022 or, with the exponent shared, (4.02 ± 0.11)e-10."""
        size = max(abs(self.value), self.mcse)
        if self.places > _MOST_PLACES and size < _SMALL and 0 < self.mcse < math.inf:
            power = math.floor(math.log10(size))
            digits = SummaryValue(self.value / 10.0**power, self.mcse / 10.0**power).inline()
            return formula(f"({digits})e{power:03d}")
        value, error = self.rounded()
        return formula(value if error == ABSENT or self.mcse == 0 else f"{value} ± {error}")


def formula(plain: str) -> Text:
    """Numbers that are already rounded, set as mathematics in LaTeX."""
    if plain == ABSENT:
        return plain
    latex = re.sub(r"e\+?(-?)0*(\d+)", r"{\\cdot}10^{\1\2}", plain)
    return Math(plain, latex.replace("±", r"\pm ").replace("∞", r"\infty"))


def seconds(value: float) -> str:
    """A time to three significant digits, with no exponent."""
    if not value > 0:
        return ABSENT
    return f"{value:.{max(0, 2 - math.floor(math.log10(value)))}f}"


def _or_absent(value: float, style: str) -> str:
    return format(value, style) if math.isfinite(value) else ABSENT


class SummaryLookup:
    """A study's summary and timings, by cell."""

    def __init__(self, results: Results) -> None:
        self.config = results.manifest.config
        self._values = {
            (*cell, quantity): SummaryValue(value, mcse, used)
            for *cell, quantity, value, mcse, used in results.summary.itertuples(index=False)
        }
        for *cell, count, total in results.timings.itertuples(index=False):
            self._values[*cell, "seconds"] = SummaryValue(total / count)

    def get(self, cell: Key, quantity: str) -> SummaryValue:
        """One figure of a cell; an empty estimate if it has none."""
        return self._values.get((*cell, quantity), SummaryValue())

    def used(self, cell: Key) -> str:
        """How many of the cell's replications were usable."""
        return str(self.get(cell, "ise").used)

    def time(self, cell: Key, factor: float = 1) -> str:
        """The mean CPU seconds of one replication, multiplied by `factor`."""
        return seconds(self.get(cell, "seconds").value * factor)
