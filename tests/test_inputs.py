"""Every container and memory layout gives one answer, and bad input says where it is."""

import array
from decimal import Decimal

import numpy as np
import pandas as pd
import polars as pl
import pyarrow as pa
import pytest
from sklearn import metrics as sk

import puma_fast as pf


def close(expected):
    return pytest.approx(expected, rel=1e-12, abs=1e-12)


def chunked(values):
    whole = pa.array(values)
    return pa.chunked_array([whole[:3], whole[3:3], whole[3:]])


def chunked_dictionaries(values):
    """Chunks that number the same labels differently."""
    parts = [pa.array(values[:3]), pa.array(values[3:])]
    return pa.chunked_array([part.dictionary_encode() for part in parts])


def categories(values):
    return sorted({value for value in values if value is not None}, reverse=True)


def string_dtype(values):
    if not hasattr(getattr(np, "dtypes", None), "StringDType"):
        pytest.skip("StringDType needs NumPy 2")
    return np.array(values, np.dtypes.StringDType(na_object=None))


def misaligned(x):
    view = np.zeros(x.nbytes + 1, np.uint8)[1:].view(x.dtype).reshape(x.shape)
    view[...] = x
    return view


def read_only(x):
    x = x.copy()
    x.flags.writeable = False
    return x


class Tensor:
    """Like a CPU tensor, this offers its numbers through the array protocol alone."""

    def __init__(self, values):
        self.values = np.array(values)

    def __array__(self, dtype=None, copy=None):
        return self.values


# All of these can hold a missing value, given as None.
CONTAINERS = {
    "list": list,
    "tuple": tuple,
    "numpy object": lambda v: np.array(v, object),
    "pandas": pd.Series,
    "pandas object": lambda v: pd.Series(v, dtype=object),
    "pandas nullable": lambda v: pd.Series(pd.array(v)),
    "pandas array": pd.array,
    "pandas index": pd.Index,
    "pandas arrow": lambda v: pd.Series(pd.arrays.ArrowExtensionArray(pa.array(v))),
    "pandas categorical": lambda v: pd.Series(pd.Categorical(v, categories(v))),
    "pandas frame": lambda v: pd.DataFrame({"a": v}),
    "polars": pl.Series,
    "polars sliced": lambda v: pl.Series(v[-3:] + v)[3:],
    "polars chunked": lambda v: pl.from_arrow(chunked(v), rechunk=False),
    "polars frame": lambda v: pl.DataFrame({"a": v}),
    "arrow": pa.array,
    "arrow sliced": lambda v: pa.array(v[-3:] + v + v)[3 : 3 + len(v)],
    "arrow chunked": chunked,
    "arrow dictionary": lambda v: pa.array(v).dictionary_encode(),
    "arrow dictionary sliced": lambda v: pa.array(v[-3:] + v).dictionary_encode()[3:],
    "arrow dictionary chunked": chunked_dictionaries,
}
TEXT_CONTAINERS = CONTAINERS | {
    "numpy StringDType": string_dtype,
    "pandas python strings": lambda v: pd.Series(v, dtype="string[python]"),
    "pandas unused category": lambda v: pd.Categorical(v, ["unused", *categories(v)]),
    "polars categorical": lambda v: pl.Series(v, dtype=pl.Categorical),
    "polars enum": lambda v: pl.Series(v, dtype=pl.Enum(["unused", *categories(v)])),
    "arrow large": lambda v: pa.array(v, pa.large_string()),
    "arrow view": lambda v: pa.array(v, pa.string_view()),
}
LAYOUTS = {
    "contiguous": np.array,
    "strided": lambda x: np.repeat(x, 2, axis=0)[::2],
    "reversed": lambda x: x[::-1].copy()[::-1],
    "column-major": np.asfortranarray,
    "big-endian": lambda x: x.astype(x.dtype.newbyteorder(">")),
    "read-only": read_only,
    "misaligned": misaligned,
}
WORDS = [
    "bug",
    "",
    "ошибка",
    "登录 🐛",
    "longer than twelve bytes: a",
    "longer than twelve bytes: b",
]
TRUTH = np.array([0, 1, 2, 3, 4, 5, 0, 0, 1, 4, 5, 5, 2])
GUESS = np.array([5, 1, 2, 0, 5, 4, 0, 3, 1, 4, 5, 2, 2])


def each(containers):
    return pytest.mark.parametrize("make", containers.values(), ids=containers)


def assert_reads_labels(make, classes):
    y, p = [classes[i % len(classes)] for i in TRUTH], [classes[i % len(classes)] for i in GUESS]
    expected = sk.f1_score(y, p, average=None)
    for truth, guess in [(make(y), make(p)), (y, make(p)), (make(y), p)]:
        assert pf.score("f1_per_class", truth, guess) == close(expected)
    return y, p


def assert_reads_gaps(make, metric, y, p):
    gappy = make([*p[:9], None, *p[10:]])
    with pytest.raises(ValueError, match=r"y_pred.*row 9\b"):
        pf.score(metric, y, gappy)
    with pytest.raises(ValueError, match=r"y_true.*row 9\b"):
        pf.score(metric, gappy, y, missing="drop")
    peer = {"accuracy": sk.accuracy_score, "mae": sk.mean_absolute_error}[metric]
    expected = peer(y[:9] + y[10:], p[:9] + p[10:])
    assert pf.score(metric, y, gappy, missing="drop") == close(expected)


@each(TEXT_CONTAINERS)
def test_text_labels(make):
    assert_reads_gaps(make, "accuracy", *assert_reads_labels(make, WORDS))


@each(CONTAINERS)
@pytest.mark.parametrize("classes", [[7, -1, 0, 10**12, 3, 2], [False, True]], ids=["int", "bool"])
def test_whole_number_labels(make, classes):
    assert_reads_gaps(make, "accuracy", *assert_reads_labels(make, classes))


@each(CONTAINERS)
@pytest.mark.parametrize("scale", [1, 0.3])
def test_numbers_and_weights(make, scale):
    y, p, w = (TRUTH * scale).tolist(), (GUESS * scale).tolist(), (GUESS * scale + 1).tolist()
    expected = sk.mean_absolute_error(y, p, sample_weight=w)
    assert pf.score("mae", make(y), make(p), sample_weight=make(w)) == close(expected)
    assert_reads_gaps(make, "mae", y, p)


@pytest.mark.parametrize("make", [Tensor, lambda v: array.array("q", v)])
def test_other_sequences(make):
    y, p = assert_reads_labels(make, range(6))
    assert pf.score("mae", make(y), make(p)) == close(sk.mean_absolute_error(y, p))


@pytest.mark.parametrize("make", [pa.array, pl.Series, lambda v: pd.array(v, "Int64"), list])
def test_a_gap_does_not_round_large_integers(make):
    y, p = [2**53, 2**53 + 1, 0], [2**53 + 1, 2**53 + 1, None]
    assert pf.score("accuracy", y, make(p), missing="drop") == 0.5


def test_lists_of_numpy_scalars_and_decimals():
    assert_reads_labels(lambda v: list(np.array(v)), WORDS)
    assert_reads_labels(lambda v: list(np.array(v)), range(6))
    assert pf.score("mae", [Decimal("1.5"), np.float32(2), True], [1, 1, 1]) == 0.5


def test_words_for_nothing_are_labels():
    y = ["None", "nan", "NA", "null", ""]
    assert pf.score("recall_per_class", y, y).tolist() == [1] * 5


def test_odd_characters_keep_labels_apart():
    y, p = ["a\0b", "a\0c", "\ud800", "é"], ["a\0b", "a\0b", "\ud800", "e"]
    assert pf.score("accuracy", y, p) == 0.5
    assert pf.score("accuracy", np.array(y), np.array(p, object)) == 0.5


@pytest.mark.parametrize("make", [list, np.array, pd.Series, pl.Series, chunked])
def test_a_label_first_seen_at_the_end_of_a_long_column(make):
    y = ["b", "c"] * 100_000 + ["a"]
    p = ["b", "b"] * 100_000 + ["a"]
    assert pf.score("recall_per_class", make(y), make(p)).tolist() == [1, 1, 0]


def test_categories_are_compared_by_value():
    y, p = pd.Categorical(["a", "b"], ["a", "b"]), pd.Categorical(["a", "b"], ["b", "a"])
    assert pf.score("accuracy", y, p) == 1


@pytest.mark.parametrize(("metric", "perfect"), [("accuracy", 1), ("mae", 0), ("roc_auc", 1)])
def test_series_must_share_their_index(metric, perfect):
    y, p = pd.Series([0, 1, 1]), pd.Series([1, 1, 0], index=[2, 1, 0])
    with pytest.raises(ValueError, match="index"):
        pf.score(metric, y, p)
    with pytest.raises(ValueError, match="index"):
        pf.score(metric, y, y, sample_weight=p)
    assert pf.score(metric, y[::-1], p) == perfect


@each(LAYOUTS)
def test_memory_layouts(make):
    rng = np.random.default_rng(0)
    y, p = rng.integers(0, 3, (2, 200))
    a, b, w = rng.random((3, 200))
    s = rng.dirichlet(np.ones(3), 200)
    words = np.array(WORDS)
    cases = [("f1_macro", y, p), ("f1_macro", words[y], words[p]), ("roc_auc_ovr", y, s)]
    cases += [(name, a, b) for name in ["mae", "mdae", "rmse", "sa", "spearman", "kendall"]]
    cases += [("roc_auc", y == 1, a), ("mean", a), ("p95", a)]
    for metric, *data in cases:
        odd = [make(column) for column in data]
        assert pf.score(metric, *odd) == pf.score(metric, *data)
        weighted = pf.score(metric, *odd, sample_weight=make(w))
        assert weighted == pf.score(metric, *data, sample_weight=w)
        resampled = [pf.bootstrap(metric, *d, n_resamples=50, rng=0) for d in (odd, data)]
        assert np.array_equal(*(result.bootstrap_distribution for result in resampled))
        assert all(np.array_equal(*pair) for pair in zip(odd, data, strict=True))


@pytest.mark.parametrize("dtype", [*"bBhHiIqQefdg"])
def test_every_numeric_dtype(dtype):
    y, p = TRUTH * 25, GUESS * 25
    narrow = y.astype(dtype), p.astype(dtype)
    assert pf.score("f1_macro", *narrow) == close(sk.f1_score(y, p, average="macro"))
    assert pf.score("rmse", *narrow) == close(sk.root_mean_squared_error(y, p))
    assert pf.score("roc_auc", y > 60, narrow[1]) == close(sk.roc_auc_score(y > 60, p))


def test_a_broadcast_constant_is_a_column():
    assert pf.score("mae", [1, 2, 6], np.broadcast_to(2.0, 3)) == close(5 / 3)
    assert pf.score("accuracy", [1, 2, 6], np.broadcast_to(2, 3)) == close(1 / 3)


@pytest.mark.parametrize("make", [pd.DataFrame, pl.DataFrame, np.ndarray.tolist])
def test_tables_of_probabilities(make):
    s = np.random.default_rng(0).dirichlet(np.ones(6), len(TRUTH))
    expected = sk.roc_auc_score(TRUTH, s, multi_class="ovr")
    assert pf.score("roc_auc_ovr", TRUTH, make(s)) == close(expected)


@pytest.mark.parametrize("call", [pf.score, pf.bootstrap])
@pytest.mark.parametrize("metric", ["accuracy", "mae", "roc_auc", "spearman"])
class TestBadColumns:
    def test_unequal_lengths(self, call, metric):
        with pytest.raises(ValueError, match=r"(?=.*y_true)(?=.*\b3\b)(?=.*\b2\b)"):
            call(metric, [0, 1, 1], [0, 1])

    def test_no_rows(self, call, metric):
        with pytest.raises(ValueError, match=r"y_true.*(empty|no rows)"):
            call(metric, [], [])

    def test_no_rows_left(self, call, metric):
        with pytest.raises(ValueError, match=r"y_(pred|score)"):
            call(metric, [0, 1], [None, None], missing="drop")

    @pytest.mark.parametrize("column", ["01", 1, None, {0, 1}, {0: 0, 1: 1}])
    def test_not_a_column(self, call, metric, column):
        with pytest.raises(TypeError, match="y_true"):
            call(metric, column, [0, 1])

    @pytest.mark.parametrize("table", [np.eye(2), [[0, 1], [1, 0]], [[0], [1, 0]]])
    def test_a_table_is_not_a_column(self, call, metric, table):
        with pytest.raises((TypeError, ValueError), match="y_true"):
            call(metric, table, [0, 1])

    @pytest.mark.parametrize("bad", [-1, np.nan, np.inf, None])
    def test_a_bad_weight(self, call, metric, bad):
        with pytest.raises(ValueError, match=r"sample_weight.*row 1\b"):
            call(metric, [0, 1, 1], [0, 1, 0], sample_weight=[1, bad, bad])

    @pytest.mark.parametrize("weights", [[0, 0, 0], [1, 1]])
    def test_unusable_weights(self, call, metric, weights):
        with pytest.raises(ValueError, match="sample_weight"):
            call(metric, [0, 1, 1], [0, 1, 0], sample_weight=weights)

    def test_too_few_columns(self, call, metric):
        with pytest.raises(TypeError, match="y_true"):
            call(metric, [0, 1])


@pytest.mark.parametrize("metric", ["mae", "mdae", "rmse", "sa", "spearman", "kendall"])
@pytest.mark.parametrize("bad", [np.inf, -np.inf, np.nan])
def test_the_first_bad_number_is_named(metric, bad):
    good = np.arange(100_000.0)
    spoilt = good.copy()
    spoilt[[70_003, 99_999]] = bad
    with pytest.raises(ValueError, match=r"y_true.*row 70,?003\b"):
        pf.score(metric, spoilt, good)
    with pytest.raises(ValueError, match=r"y_pred.*row 70,?003\b"):
        pf.score(metric, good, spoilt)


def test_infinity_is_not_dropped_as_missing():
    with pytest.raises(ValueError, match=r"y_pred.*row 1\b"):
        pf.score("mae", [1, 2], [1, np.inf], missing="drop")


@pytest.mark.parametrize("bad", ["five", "5", 1j, object(), 10**400])
def test_what_is_not_a_number_is_named(bad):
    with pytest.raises((TypeError, ValueError), match=r"y_pred.*row 2\b"):
        pf.score("mae", [1, 2, 3], [1, 2, bad])


@pytest.mark.parametrize("dtype", ["complex128", "datetime64[s]", "U3"])
def test_arrays_of_other_things_are_not_numbers(dtype):
    with pytest.raises(TypeError, match="y_pred"):
        pf.score("mae", [1, 2], np.array([1, 2]).astype(dtype))


@pytest.mark.parametrize("bad", [3, ["b"], {"label": "b"}])
def test_what_is_not_a_label_is_named(bad):
    with pytest.raises(TypeError, match=r"y_pred.*row 2\b"):
        pf.score("accuracy", ["a", "b", "b"], ["a", "b", bad])


def test_probabilities_are_not_labels():
    with pytest.raises(ValueError, match=r"y_pred.*row 1\b"):
        pf.score("accuracy", [0, 1, 1], [0.0, 0.7, 0.9])


def test_a_misspelt_name_gets_a_suggestion():
    with pytest.raises(ValueError, match="f1_macro"):
        pf.score("f1_marco", [0, 1], [0, 1])
    with pytest.raises((TypeError, ValueError), match=r"lables.*labels"):
        pf.score("f1_macro", [0, 1], [0, 1], lables=[0, 1])


def test_an_option_that_nothing_takes_is_an_error():
    with pytest.raises((TypeError, ValueError), match="beta"):
        pf.score(["mae", "rmse"], [0, 1], [0, 1], beta=2)
