"""The loss for several x, or for an x of labels."""

import numpy as np

from kcde_cli.arrays import Floats, evenly
from kcde_cli.data.sample import Sample
from kcde_cli.models.conditional import ConditionalModel
from kcde_cli.study.squared_error import SquaredError

_MOST_TARGETS = 1000  # rows at which the error is taken


class ProductAise(SquaredError):
    """The loss of one sample: `rows` as the model drew them, and `data` as selectors get them."""

    def __init__(self, model: ConditionalModel, rows: Floats, data: Sample) -> None:
        targets = evenly(len(data.y), _MOST_TARGETS)
        shares = np.full(len(targets), 1 / len(targets))
        super().__init__(model, rows[data.order], data.given, targets, shares)
