"""`--by`, `--weight` and `--exact` in the commands, and a frame in place of a report's file."""

import dask.dataframe as dd
import numpy as np
import pandas as pd
import polars as pl
import pyarrow as pa
import pytest
from commands import run, write_csv
from sklearn.metrics import f1_score, mean_absolute_error

import puma_fast as pf
from puma_fast._app.study import streaming
from puma_fast._messages import InputError
from puma_fast._sources import collect
from puma_fast.io import _parts

N = 90
rng = np.random.default_rng(0)
ROWS = pd.DataFrame(
    {
        "id": range(N),
        "y": rng.choice(["bug", "epic", "task"], N),
        "p": rng.choice(["bug", "epic", "task"], N),
        "points": rng.lognormal(size=N),
        "guess": rng.lognormal(size=N),
        "team": ["web", " web", "api"] * 29 + [None, None, "lone"],
        "week": np.tile([10.0, 2.0], N // 2),
        "w": rng.integers(1, 5, N),
    }
)
TEAMS = ROWS["team"].str.strip().fillna("(blank)")


@pytest.fixture(params=["small", "streamed"])
def path(request, tmp_path, monkeypatch):
    if request.param == "streamed":
        monkeypatch.setattr(streaming, "_SMALL_BYTES", 0)
        monkeypatch.setattr(_parts, "BATCH_ROWS", 40)
        monkeypatch.setattr(collect, "FEW_CELLS", 4)
    ROWS.to_parquet(tmp_path / "a.parquet")
    return tmp_path / "a.parquet"


def test_a_breakdown_for_each_column(path):
    flags = "--metric mae --truth points --pred guess --by team --by week --weight w --resamples 99"
    found = run("score", path, flags, "--json").json()
    groups = [(None, None, ROWS)]
    groups += [("team", team, rows) for team, rows in ROWS.groupby(TEAMS)]
    groups += [("week", f"{week:g}", rows) for week, rows in ROWS.groupby("week")]
    assert [(r["by"], r["slice"], r["n"]) for r in found] == [(*g[:2], len(g[2])) for g in groups]
    assert [r["estimate"] for r in found] == pytest.approx(
        [mean_absolute_error(r["points"], r["guess"], sample_weight=r["w"]) for *_, r in groups]
    )
    assert [r["slice"] for r in found if r["low"] is None] == ["lone"]
    assert "where team is 'lone': This slice has one row" in run("score", path, flags).out


@pytest.mark.parametrize("weighted", [False, True])
def test_groups_of_labels(path, weighted):
    flags = "--metric f1_macro --truth y --pred p --by team --option zero_division=0 --resamples 9"
    found = run("score", path, flags, "--json", "--weight w" * weighted).json()
    options = {"labels": ["bug", "epic", "task"], "average": "macro", "zero_division": 0}
    assert {r["slice"]: r["estimate"] for r in found[1:]} == pytest.approx(
        {
            team: f1_score(r["y"], r["p"], sample_weight=r["w"] if weighted else None, **options)
            for team, r in ROWS.groupby(TEAMS)
        }
    )


@pytest.mark.parametrize("bad", [None, -1.0])
def test_a_bad_weight_is_refused_with_its_row(path, bad):
    ROWS.assign(w=[1.0] * 50 + [bad] + [1.0] * 39).to_parquet(path)
    message = run("score", path, "--metric mae --truth points --pred guess --weight w").refusal()
    assert "a.parquet, row 51" in message
    assert "'w'" in message


def test_exact_holds_in_every_group(path):
    pl.DataFrame({"p": rng.normal(size=10_500), "g": "all"}).write_parquet(path)
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(_parts, "BATCH_ROWS", 8000)
        for flag in ("", "--exact"):
            found = run("score", path, "--metric mean --pred p --by g --json", flag).json()
            assert [r["exact"] for r in found] == [bool(flag)] * 2


def test_groups_count_items_and_a_group_in_one_cluster_goes_by_items(tmp_path):
    path = write_csv(
        tmp_path / "a.csv",
        id=[1, 1, 2, 2, 3, 4],
        run=list("ababaa"),
        project=list("xxxxyz"),
        g=list("kkkkmm"),
        w=[1, 1, 3, 3, 1, 1],
        p=[0, 2, 4, 6, 7, 9],
    )
    flags = "--metric mean --pred p --id id --run run --cluster project --by g --weight w --json"
    _, k, m = run("score", path, flags).json()
    assert [(r["estimate"], r["n"]) for r in (k, m)] == [((1 + 3 * 5) / 4, 2), (8, 2)]
    assert k["low"] < 4 < k["high"]
    assert "within one cluster" in k["notes"][-1]


def test_the_gate_weighs_gains_and_usable_answers(tmp_path):
    weights = [9] * 20 + [1] * 20
    base = write_csv(tmp_path / "a.csv", id=range(40), p=[1] * 20 + [0] * 20, w=weights)
    new = write_csv(tmp_path / "b.csv", id=range(39), p=[0] * 20 + [1] * 19, w=weights[:39])
    flags = "--metric mean --pred p --id id --margin 0.1 --weight w --json"
    found = run("gate", base, new, flags).json()
    assert (found["verdict"], found["spr"]["new"]) == ("regressed", 199 / 200)
    assert found["gain"] == pytest.approx((19 - 180) / 200)


def test_a_trec_run_has_no_weights(tmp_path):
    (tmp_path / "run").write_text("q Q0 a 1 2.5 t\n")
    (tmp_path / "qrels").write_text("q 0 a 1\n")
    outcome = run("score", tmp_path / "run", "--metric mrr --weight w --qrels", tmp_path / "qrels")
    assert "--weight is for a table, not for a TREC run" in outcome.refusal()


def study_of(data, **flags):
    flags = {"task": "estimation", "truth": "points", "pred": "guess", "resamples": 19} | flags
    return pf.report(data, **flags).to_dict()["studies"][0]


def test_a_weighted_report():
    study = study_of(ROWS, pred=["guess", "week"], weight="w", by="week")
    expected = mean_absolute_error(ROWS["points"], ROWS["guess"], sample_weight=ROWS["w"])
    assert study["scores"]["guess"]["mae"]["estimate"] == pytest.approx(expected)
    mean = np.average(ROWS["points"], weights=ROWS["w"])
    assert f"always the mean ({mean:.4g})" in study["baselines"]
    assert [(group["value"], group["items"]) for group in study["groups"]] == [
        ("2", 45),
        ("10", 45),
    ]
    assert "weights the items by w" in study["methods"]


@pytest.mark.parametrize(
    "convert",
    [
        pd.DataFrame,
        lambda rows: rows.to_dict("list"),
        lambda rows: pl.from_pandas(rows).lazy(),
        pa.Table.from_pandas,
        lambda rows: dd.from_pandas(rows, npartitions=2),
    ],
)
def test_a_report_on_a_frame_is_that_on_its_file(convert, tmp_path):
    rows = ROWS.assign(p=ROWS["p"].mask(ROWS["id"] == 3))
    rows.to_csv(tmp_path / "a.csv")
    flags = {"task": "classification", "truth": "y", "pred": "p", "by": "team"}
    found, expected = study_of(convert(rows), **flags), study_of(tmp_path / "a.csv", **flags)
    assert "on the frame (SHA-256" in found.pop("methods")
    assert found == {key: value for key, value in expected.items() if key != "methods"}


def test_errors_in_a_frame_name_the_row_and_the_column():
    with pytest.raises(InputError, match="the frame, row 2, column 'points'"):
        study_of({"points": [1, "many", 3], "guess": [1, 2, 3]})
    with pytest.raises(InputError, match="the frame has no column 'point'"):
        study_of(ROWS, truth="point")
