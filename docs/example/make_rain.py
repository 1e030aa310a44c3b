"""Simulates rain.csv, the tutorial's file: the rain on 120 days at three stations."""

from pathlib import Path

import numpy as np
import pandas as pd

DAYS = 120
WETNESS = {"coast": 0.0, "hills": 0.8, "plain": -0.6}

rng = np.random.default_rng(1)
rows = pd.MultiIndex.from_product(
    [pd.date_range("2024-03-01", periods=DAYS), WETNESS], names=["date", "station"]
).to_frame(index=False)
rows["pressure"] = rng.normal(1012, 8, len(rows)).round(1)
wetness = (1012 - rows["pressure"]) / 8 + rows["station"].map(WETNESS)
is_wet = rng.random(len(rows)) < 1 / (1 + np.exp(-0.5 - 1.5 * wetness))
amounts = rng.gamma(2, 2 * np.exp(0.5 * wetness))
rows["rain"] = np.where(is_wet, amounts.round(2), 0)
rows.to_csv(Path(__file__).with_name("rain.csv"), index=False, lineterminator="\n")
