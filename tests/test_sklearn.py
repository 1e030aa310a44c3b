"""The estimator keeps scikit-learn's contract, and gives the numbers of the fit inside it."""

import numpy as np
import pytest
from scipy import stats
from sklearn.compose import make_column_transformer
from sklearn.model_selection import GridSearchCV, cross_val_score
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import OneHotEncoder, StandardScaler
from sklearn.utils.estimator_checks import check_estimator

import kcde_cli as kcde
from kcde_cli.sklearn import ConditionalDensity

pytestmark = pytest.mark.filterwarnings("ignore::kcde_cli.errors.EstimateWarning")
MODEL = kcde.model("interacting-3")
TABLE = MODEL.table(MODEL.sample(240, np.random.default_rng(1)))
X, Y = TABLE.drop(columns="y"), TABLE["y"]
WIDTHS = (0.12, 0.35, 0.02, 0.3)


@pytest.mark.filterwarnings("ignore::sklearn.exceptions.SkipTestWarning")
def test_it_passes_the_checks_of_scikit_learn():
    check_estimator(ConditionalDensity(selector="mlcv"))  # the default takes four times as long


def test_its_methods_give_a_known_law():
    model = ConditionalDensity(bandwidth=(0.01, 2)).fit([[0], [1], [2]], [0, 10, 20])
    new, law = [[2], [0]], stats.norm([20, 0], 2)
    assert model.predict(new) == pytest.approx([20, 0])
    assert model.predict_quantiles(new, 0.9) == pytest.approx(law.ppf(0.9))
    assert model.predict_quantiles(new, [0.1, 0.5, 0.7]) == pytest.approx(
        law.ppf([[0.1], [0.5], [0.7]]).T
    )
    assert model.score(new, [21, 3], [3, 1]) == pytest.approx(law.logpdf([21, 3]) @ [0.75, 0.25])
    draws = model.sample(new, 2000, np.random.RandomState(1))
    assert stats.kstest(law.cdf(draws.T).ravel(), "uniform").pvalue > 0.01
    assert (model.sample(new, 3, 7) == model.sample(new, 3, 7)).all()


def test_an_atom_scores_its_probability():
    x, y = kcde.model("claims").sample(200, np.random.default_rng(1)).T
    model = ConditionalDensity().fit(x[:, None], y)
    chance, density = model.fit_.pmf(0, 0.5), model.fit_.pdf(2, 0.5)
    assert model.score([[0.5], [0.5]], [0, 2]) == pytest.approx(np.log(chance * density) / 2)


def test_a_table_keeps_its_categories_and_weights_and_loses_its_constant_columns():
    weights = np.arange(len(Y)) % 3
    fit = kcde.fit_conditional(X, Y, bandwidth=WIDTHS, weights=weights)
    model = ConditionalDensity(bandwidth=(*WIDTHS[:-1], 1, WIDTHS[-1]))
    table = X.assign(same=1.0)
    assert model.fit(table, Y, weights).predict(table[::-1]) == pytest.approx(fit.mean(X)[::-1])
    with pytest.raises(ValueError, match="feature names"):
        model.predict(X)


def test_a_search_prefers_sound_bandwidths_and_r2_can_be_asked_for():
    others = [(*WIDTHS[:-1], 0.03), WIDTHS, (5, 5, 0.5, 1)]
    search = GridSearchCV(ConditionalDensity(), {"bandwidth": others}, cv=3).fit(X, Y)
    assert search.best_params_ == {"bandwidth": WIDTHS}
    assert cross_val_score(search.best_estimator_, X, Y, cv=3, scoring="r2").min() > 0.5


def test_it_ends_a_pipeline():
    columns = make_column_transformer(
        (OneHotEncoder(drop="first"), ["x3"]), remainder=StandardScaler()
    )
    pipeline = make_pipeline(columns, ConditionalDensity(bandwidth=(0.2, 0.4, 0.35, 0.3)))
    ignoring_x = stats.norm(Y.mean(), Y.std()).logpdf(Y).mean()
    assert cross_val_score(pipeline, X, Y, cv=3).mean() > ignoring_x + 0.3


def test_a_pipeline_hands_on_the_weights():
    pipeline = make_pipeline(StandardScaler(), ConditionalDensity(bandwidth=(1e6, 1)))
    pipeline.fit([[0], [1], [2]], [0, 10, 20], conditionaldensity__weights=[1, 1, 2])
    assert pipeline.predict([[1]]) == pytest.approx(12.5)
