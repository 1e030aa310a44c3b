"""Is a fit any good? A flaw counts only if it is too large for chance, and also matters."""

from collections.abc import Iterator
from dataclasses import dataclass
from typing import Any, Literal

import numpy as np

from kcde_cli.arrays import Floats, Mask
from kcde_cli.conditional.checking.checkup import BASELINE, Checkup
from kcde_cli.conditional.checking.groups import RowGroup, groups_along
from kcde_cli.conditional.checking.means import Averager
from kcde_cli.data.variable import Variable

LEVELS = (0.5, 0.9)
_FALSE_ALARM = 0.01  # for each of three families of tests: overall, in groups, and against others
# A share may miss its p by these multiples of √(p (1 − p)): over all rows, and within a group.
# Intervals that are about an eighth too narrow miss by the first.
_OVERALL, _IN_A_GROUP = 0.12, 0.24
_CAUTIOUS = 2  # times those, where an interval holds too many rows, which misleads less
_MOST_GROUPS = 5
_LOSS_RATIO, _LOG_SCORE_GAP = 1.05, 0.1  # by which another fit may be better
_UNDEFINED_SHARE, _UNDEFINED_ROWS = 0.02, 2  # a fit fails if it is undefined at more than both
_FEWEST_ROWS = 50  # to pass; with fewer, a 90% interval that holds 80% would often go unseen
_CLEAR = 2  # standard errors, for advice that fails nothing


@dataclass(frozen=True)
class CheckVerdict:
    """The outcome for one selector, and sentences that say why."""

    outcome: Literal["pass", "fail", "cannot tell"]
    reasons: list[str]


@dataclass(frozen=True)
class Event:
    """Something that a fit gives a probability, and whether it happened at each tested row.

    Attributes:
        words: what is true of a row at which it happened.
        if_rarer, if_commoner: what it means if it happens too seldom, or too often.
    """

    words: str
    happened: Mask
    expected: Floats
    if_rarer: str
    if_commoner: str
    is_coverage: bool = False

    def excess(self, averager: Averager, rows: Any, tolerance: float, tests: int) -> float:
        """How many times the tolerance its share is off by; 0 if chance could explain that."""
        from scipy.special import rel_entr

        seen, p = (averager.mean(values, rows) for values in (self.happened, self.expected))
        p = float(np.clip(p, 1e-12, 1 - 1e-12))
        size = averager.size(rows) / averager.inflation(self.happened - self.expected)
        # The likelihood ratio of a binomial share, which holds in small groups and near 0 or 1.
        z = np.sqrt(2 * size * max(0, rel_entr(seen, p) + rel_entr(1 - seen, 1 - p)))
        tolerance *= _CAUTIOUS if seen > p and self.is_coverage else 1
        sure = z > _critical(averager, 2 * tests)
        return float(sure * abs(seen - p) / (tolerance * np.sqrt(p * (1 - p))))


def coverage_events(checkup: Checkup, name: str) -> dict[str, Event]:
    """That a central interval or a region holds y, by the name of its column in the table."""
    scores, events = checkup.scores[name], {}
    # For each row, the least level at which the set holds y. Labels have no order, so no interval.
    kinds = {} if len(checkup.labels) else {"interval": np.abs(2 * scores.pit - 1)}
    for kind, needed in (kinds | {"region": scores.region}).items():
        for level in LEVELS:
            events[f"{kind}_{100 * level:.0f}"] = Event(
                f"lie in the {level:.0%} {kind}",
                needed < level,
                np.full(len(needed), level),
                "it is too sure of itself",
                "it is too vague",
                is_coverage=True,
            )
    return events


def centre_events(checkup: Checkup, name: str) -> list[Event]:
    """That y is below the median; or, for labels, that it is each of the watched ones."""
    scores, y = checkup.scores[name], checkup.data.variables[-1]
    if not len(checkup.labels):
        half = np.full(len(checkup.y), 0.5)
        meanings = "it predicts too low", "it predicts too high"
        return [Event("lie below the median", scores.pit < half, half, *meanings)]
    meanings = "that label is made too likely", "that label is made too unlikely"
    return [
        Event(f"are {y.shown(code)}", checkup.y == code, chances, *meanings)
        for code, chances in zip(checkup.labels, scores.chances.T, strict=True)
    ]


def verdict(checkup: Checkup, name: str) -> CheckVerdict:
    """Fail on any flaw. Otherwise pass, if the rows were enough to show one."""
    averager = checkup.averager
    flaws = [*_undefined(checkup, name), *_miscalibrated(checkup, name), *_beaten(checkup, name)]
    if flaws:
        return CheckVerdict("fail", flaws)
    event = list(coverage_events(checkup, name).values())[-1]
    size = averager.size() / averager.inflation(event.happened)
    if size < _FEWEST_ROWS:
        worth = f", worth {size:.0f} independent ones," * (round(size) < len(checkup.rows))
        few = f"No flaw shows, but {len(checkup.rows):,} tested rows{worth} are too few to find one"
        return CheckVerdict("cannot tell", [f"{few}; that takes at least {_FEWEST_ROWS}."])
    margin = 100 * _CLEAR * np.sqrt(LEVELS[-1] * (1 - LEVELS[-1]) / size)
    right = "Its probabilities hold on new rows, overall and along x"
    return CheckVerdict(
        "pass",
        [
            f"{right} (a coverage of 90% is measured to ±{margin:.1f} points).",
            _use_of_x(checkup, name),
        ],
    )


def advice(checkup: Checkup, verdicts: dict[str, CheckVerdict]) -> str:
    """What to do, given the verdict on every selector."""
    usable = [name for name, one in verdicts.items() if one.outcome != "fail"]
    if not usable:
        untried = "Try the default, auto. " * ("auto" not in verdicts)
        remedy = "Other x columns, a stated y type or bounds, or separate fits to parts of the data"
        if checkup.data.time is not None:
            remedy = "The series may change over time: lags, differences, or recent rows alone"
        return f"Do not rely on these probabilities. {untried}{remedy} may help."
    best = min(usable, key=lambda name: checkup.averager.mean(checkup.scores[name].log_score))
    if verdicts[best].outcome == "cannot tell":
        return f"There are too few rows to tell. Use {best} with care, or get more rows."
    close = [
        name
        for name in usable
        if name != best and _gap(checkup, name, best, "log_score")[1] < _CLEAR
    ]
    return f"Use {best}" + (
        f"; chance could explain its lead over {', '.join(close)}." if close else "."
    )


def _critical(averager: Averager, tests: int) -> float:
    from scipy.special import stdtrit

    return float(stdtrit(averager.freedom, 1 - _FALSE_ALARM / tests))


def _undefined(checkup: Checkup, name: str) -> Iterator[str]:
    count = checkup.undefined[name]
    if (share := count / len(checkup.rows)) > _UNDEFINED_SHARE and count > _UNDEFINED_ROWS:
        yield f"It is undefined at {share:.0%} of new rows, which its kernel does not reach."


def _miscalibrated(checkup: Checkup, name: str) -> Iterator[str]:
    """The worst miss over all rows; if there is none, the worst within a group."""
    events = [*coverage_events(checkup, name).values(), *centre_events(checkup, name)]
    columns = range(len(checkup.data.variables) - 1)
    groups = [group for column in columns for group in checkup.groups(column, _MOST_GROUPS)]
    if len(columns) > 1:  # a flaw may then show along no single column
        centre = Variable("the prediction")
        groups += groups_along(centre, checkup.scores[name].centre, _MOST_GROUPS)
    everywhere = RowGroup(np.ones(len(checkup.rows), dtype=bool), np.nan, "")
    for some, tolerance in (([everywhere], _OVERALL), (groups, _IN_A_GROUP)):
        tests = [(event, group) for event in events for group in some]
        sizes = [e.excess(checkup.averager, g.rows, tolerance, len(tests)) for e, g in tests]
        if max(sizes) > 1:
            event, group = tests[int(np.argmax(sizes))]
            seen, p = (
                checkup.averager.mean(v, group.rows) for v in (event.happened, event.expected)
            )
            where = f"Where {group.words}, " if group.words else ""
            meaning = event.if_rarer if seen < p else event.if_commoner
            yield f"{where}{seen:.0%} of new rows {event.words}, and {p:.0%} should: {meaning}."
            return


def _gap(checkup: Checkup, name: str, other: str, score: str) -> tuple[float, float]:
    """By how much one's mean score is worse than the other's, and by how many standard errors."""
    gaps = getattr(checkup.scores[name], score) - getattr(checkup.scores[other], score)
    gap, error = checkup.averager.mean(gaps), checkup.averager.error(gaps)
    return gap, gap / error if error > 0 else 0.0


def _loss_name(checkup: Checkup) -> str:
    return "Brier score" if len(checkup.labels) else "CRPS"


def _beaten(checkup: Checkup, name: str) -> Iterator[str]:
    """The first rival, the baseline before all, that predicts clearly better."""
    rivals = [other for other in (BASELINE, *checkup.selectors) if other != name]
    critical = _critical(checkup.averager, 2 * len(rivals))
    for other in rivals:
        (loss, loss_z), (log, log_z) = (
            _gap(checkup, name, other, s) for s in ("loss", "log_score")
        )
        theirs = checkup.averager.mean(checkup.scores[other].loss)
        if loss_z > critical and loss > (_LOSS_RATIO - 1) * theirs:
            more = f"{loss / theirs:.0%}" if loss < theirs else f"{loss:.3g}"
            yield f"It predicts worse than {other}: its {_loss_name(checkup)} is {more} higher."
            return
        if log_z > critical and log > _LOG_SCORE_GAP:
            yield f"It predicts worse than {other}: its log score is {log:.2f} higher."
            return


def _use_of_x(checkup: Checkup, name: str) -> str:
    (gain, z), (log_gain, log_z) = (_gap(checkup, BASELINE, name, s) for s in ("loss", "log_score"))
    if z > _CLEAR:
        share = gain / checkup.averager.mean(checkup.scores[BASELINE].loss)
        return f"Knowing x lowers the {_loss_name(checkup)} by {share:.1%}."
    if log_z > _CLEAR:
        return f"Knowing x lowers the log score by {log_gain:.2g}."
    return "Knowing x does not clearly help: ignoring it predicts about as well."
