"""`pf.plot` draws the right numbers."""

import numpy as np
import pytest
from matplotlib.figure import Figure
from scipy import stats
from sklearn.metrics import roc_curve

import puma_fast as pf
from puma_fast import plot


@pytest.fixture
def ax():
    return Figure().add_subplot()


def texts(artists):
    return [artist.get_text() for artist in artists]


def test_forest_of_scores_classes_and_differences(ax):
    y = [0, 0, 1, 1, 1]
    both = pf.compare("accuracy", y, {"$a": y, "b": [0, 1, 1, 0, 0]}, rng=0, n_resamples=99)
    assert plot.forest(both, ax=ax) is ax
    assert texts(ax.get_yticklabels()) == ["$a", "b"]
    assert list(ax.lines[0].get_xdata()) == [1, 0.4]
    drawn = [tuple(segment[:, 0]) for segment in ax.collections[0].get_segments()]
    assert drawn == [score.confidence_interval for score in both.scores.values()]
    ax.clear()
    plot.forest(pf.bootstrap("recall_per_class", y, [0, 1, 1, 1, 1], n_resamples=99), ax=ax)
    assert list(ax.lines[0].get_xdata()) == [0.5, 1]
    ax.clear()
    plot.forest({"gap": both["b", "$a"]}, reference=0, ax=ax)
    assert [line.get_xdata()[0] for line in ax.lines] == [pytest.approx(-0.6), 0]


def test_an_open_interval_runs_to_the_edge(ax):
    result = pf.bootstrap("mean", [1, 2, 6], alternative="greater", rng=0, n_resamples=99)
    (segment,) = plot.forest(result, ax=ax).collections[0].get_segments()
    assert list(segment[:, 0]) == [result.confidence_interval.low, ax.get_xlim()[1]]


def test_confusion_matrix_keeps_strays_and_failures(ax):
    plot.confusion_matrix(
        ["$\\x$", "$\\x$", "b", "b"], ["$\\x$", None, "c", "b"], labels=["b"], ax=ax
    )
    assert texts(ax.get_xticklabels()) == ["b", "$\\x$", "(other)", "(failed)"]
    assert "".join(texts(ax.texts)) == "10100101"
    ax.figure.draw_without_rendering()  # As mathematics, the label would raise here.
    ax.clear()
    plot.confusion_matrix([0, 0, 1], [0, 1, 1], normalize=True, ax=ax)
    assert texts(ax.texts) == ["50%", "50%", "0%", "100%"]


def test_roc_curves_add_up_on_one_axes(ax):
    y, scores = [0, 0, 1, 1], [0.2, 0.5, 0.5, 0.9]
    plot.roc(y, {"_a": scores}, ax=ax)
    plot.roc(y, y, ax=ax)
    assert texts(ax.get_legend().get_texts()) == ["_a (AUC 0.875)", "AUC 1.000"]
    first, second = (line for line in ax.lines if line.get_gid())
    np.testing.assert_array_equal(first.get_data(), roc_curve(y, scores)[:2])
    assert first.get_linestyle() != second.get_linestyle()


def test_bootstrap_distribution(ax):
    result = pf.bootstrap("mean", np.sqrt(np.arange(50)), rng=0, n_resamples=500)
    plot.bootstrap_distribution(result, ax=ax)
    assert sum(bar.get_height() for bar in ax.patches) == 500
    assert [line.get_xdata()[0] for line in ax.lines] == [
        result.estimate,
        *result.confidence_interval,
    ]


def test_bootstrap_distribution_of_a_difference(ax):
    values = np.sqrt(np.arange(50))
    systems = {"a": values, "b": values / 2}
    difference = pf.compare("mean", systems, rng=0, n_resamples=500)["b", "a"]
    plot.bootstrap_distribution(difference, ax=ax)
    assert sum(bar.get_height() for bar in ax.patches) == 500
    assert max(bar.get_x() for bar in ax.patches) < 0
    drawn = [line.get_xdata()[0] for line in ax.lines]
    assert drawn == pytest.approx([-values.mean() / 2, *difference.confidence_interval])
    assert ax.get_xlabel().startswith("mean: b − a = ")


def test_qq(ax):
    values = np.random.default_rng(0).normal(size=200)
    x, y = plot.qq(values, ax=ax).collections[0].get_offsets().T
    np.testing.assert_allclose(x, stats.probplot(values)[0][0], atol=0.05)
    np.testing.assert_array_equal(y, np.sort(values))


def test_predicted_vs_actual(ax):
    dots = plot.predicted_vs_actual([1, 1, 2, 3], [2, 2, 5, None], ax=ax).collections[0]
    assert dots.get_offsets().tolist() == [[1, 2], [2, 5]]
    assert dots.get_sizes()[0] == 2 * dots.get_sizes()[1]
    assert ax.get_ylabel() == "Predicted (1 missing)"


def test_latency(ax):
    times, percent = plot.latency(np.arange(1, 101), unit="s", ax=ax).lines[-1].get_data()
    assert np.interp([0, 50, 95, 100], percent, times) == pytest.approx([1, 50, 95, 100], abs=1)
    assert (ax.get_xlabel(), ax.get_xscale()) == ("Latency (s)", "log")


def test_new_axes_are_made_if_none_are_given():
    from matplotlib import pyplot

    pyplot.switch_backend("agg")
    assert plot.latency([1, 2]) is pyplot.gca()
    pyplot.close()


@pytest.mark.parametrize(
    ("draw", "error", "message"),
    [
        (lambda: plot.forest({"a": 0.5}), TypeError, "what bootstrap or compare returns"),
        (lambda: plot.forest({}), ValueError, "empty"),
        (lambda: plot.confusion_matrix([1, 2], ["1", "2"]), TypeError, "mixed types"),
        (lambda: plot.confusion_matrix(range(99), range(99)), ValueError, "99 classes"),
        (lambda: plot.predicted_vs_actual([1, 2], [1]), ValueError, "y_pred"),
        (lambda: plot.bootstrap_distribution([1, 2]), TypeError, "what bootstrap returns"),
    ],
)
def test_bad_input(draw, error, message):
    with pytest.raises(error, match=message):
        draw()
