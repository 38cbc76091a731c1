"""Latency, tokens per second, incident times and carbon."""

from datetime import date, datetime, timedelta, timezone
from itertools import pairwise
from zoneinfo import ZoneInfo

import dask.array as da
import numpy as np
import pandas as pd
import polars as pl
import pyarrow as pa
import pytest
import scipy.stats

import puma_fast as pf

MADRID = ZoneInfo("Europe/Madrid")


def between(start, end, **options):
    return pf.score("mttr", [start], [end], **options)


def test_percentiles_name_their_method():
    latencies = [10, 20, 30, 40, 1000]
    assert pf.score("p95", latencies) == pytest.approx(808)
    assert pf.score("p95", latencies, quantile_method="inverted_cdf") == 1000


def test_latency_from_request_and_response_times():
    sent = ["2024-02-03T21:05:01.9Z"] * 3
    got = ["2024-02-03T21:05:02.1Z", "2024-02-03T22:05:01.900000001+01:00", None]
    assert pf.score("p50", sent[:1], got[:1]) == 0.2
    assert pf.score("p50", sent[1:], got[1:], missing="drop") == 1e-9
    with pytest.raises(ValueError, match=r"response has a missing value .* row 2"):
        pf.score("p50", sent, got)
    assert pf.score("p99", [5.0, 6.0], [5.5, 6.5]) == 0.5
    assert pf.score("p50", np.array([2**60 + 1]), np.array([2**60 + 4])) == 3
    with pytest.raises(ValueError, match="need two columns"):
        pf.score("p50", [1, 2], timezone="UTC")


def test_tokens_per_second():
    assert pf.score("tokens_per_second", [100, 100], [1, 4]) == 40
    assert pf.score("tokens_per_second", [100, 100], [1, 4], average="mean") == 62.5
    assert pf.score("tokens_per_second", [100], [timedelta(milliseconds=500)]) == 200
    result = pf.bootstrap("tokens_per_second", [100, 100, 5, 5, None], [1, 4, 0, None, 2], rng=0)
    assert (result.estimate, result.n) == (40, 2)
    assert "2 requests with a zero or missing duration left out." in result.notes
    assert "1 request with no token count left out." in result.notes
    with pytest.raises(ValueError, match="seconds is -1 at row 1"):
        pf.score("tokens_per_second", [1, 1], [1, -1])
    with pytest.raises(ValueError, match="No rows are left"):
        pf.score("tokens_per_second", [1], [0])


@pytest.mark.parametrize(
    ("text", "clock"),
    [
        ("2024-02-13T21:05:00.000+0100", "20:05"),
        ("2024-02-13 21:05:00-03:30", "24:35"),
        ("20240213T210500Z", "21:05"),
        ("2024/02/13 21:05", "21:05"),
        ("2024-02-13", "0:00"),
        ("13/Feb/24 9:05 PM", "21:05"),
        ("13/feb/2024 12:05 AM", "0:05"),
        (" 13/Feb/24 12:05\u202fPM ", "12:05"),
        ("13.02.2024 21:05", "21:05"),
        ("2/13/24 9:05 pm", "21:05"),
        ("February 13, 2024, 9:05 PM", "21:05"),
        ("Tue, 13 Feb 2024 21:05:00 GMT", "21:05"),
    ],
)
def test_spellings(text, clock):
    hours, minutes = map(int, clock.split(":"))
    assert between(date(2024, 2, 13), text, timezone="UTC") == hours * 3600 + minutes * 60


@pytest.mark.parametrize(
    ("start", "end", "message"),
    [
        ("03/04/24", "03/05/24", "start has '03/04/24' at row 0.*pass dayfirst="),
        ("13/04/24", "04/14/24", "has the day first, but '04/14/24' .end, row 0. the month"),
        ("24/02/13", "24/02/14", "'24/02/13' and '24/02/14' at row 0 could have the year first"),
        ("23.12.31 23:00", "24.01.01 01:00", "could have the year first or last"),
        ("03/Ene/24", "03/Feb/24", "unknown month 'ene'"),
        ("2024-02-01", "2024-02-30", "end has '2024-02-30'.*not a possible date"),
        ("2024-02-01", "03/Feb/24 13:05 PM", "AM or PM"),
        ("2024-02-01", "2024-02-03 10:00 EST", "known spelling"),
        ("45325.4", "45326.5", "known spelling"),
        ("2024-02-01 10:00", "2024-02-01T12:00Z", "only one of start .* has a time zone"),
        ("2024-02-02", "2024-02-01", "end is before start at row 0"),
        (None, "2024-02-01", "start has a missing value"),
        (1_700_000_000_000, 1_700_000_060_000, "divide milliseconds"),
    ],
)
def test_doubtful_times_are_refused(start, end, message):
    with pytest.raises(ValueError, match=message):
        between(start, end)


def test_numbers_are_seconds_and_never_dates():
    assert between(1_700_000_000, 1_700_000_060.5) == 60.5
    with pytest.warns(UserWarning, match="spreadsheet's dates"):
        between(45325.5, 45326.5)
    with pytest.raises(TypeError, match="both columns as dates"):
        between(5, "2024-02-01")


def test_day_and_month_order():
    assert between("03/04/24", "04/04/24", dayfirst=True) == 86_400
    assert between("03/04/24", "04/04/24", dayfirst=False) == 31 * 86_400
    assert between("03/04/24", "13/04/24") == 10 * 86_400
    assert between("24/02/13", "24/02/14", dayfirst=True) == 365 * 86_400


@pytest.mark.parametrize("spread", [list, lambda dates: da.from_array(np.array(dates, object), 1)])
def test_any_row_can_show_that_the_year_comes_last(spread):
    start, end = ["24/02/13", "28/02/13"], ["24/02/14", "01/03/13"]
    assert pf.score("mttr", spread(start), spread(end)) == (365 + 1) / 2 * 86_400
    with pytest.raises(ValueError, match="could have the year first"):
        pf.score("mttr", spread(start), spread(["24/02/14", "28/02/13"]))


@pytest.mark.parametrize(
    "column",
    [
        lambda t: [t.replace(tzinfo=MADRID)],
        lambda t: pd.Series([t]).dt.tz_localize("Europe/Madrid"),
        lambda t: pd.DatetimeIndex([t], tz="Europe/Madrid"),
        lambda t: pl.Series([t]).dt.replace_time_zone("Europe/Madrid"),
        lambda t: pa.array([t.replace(tzinfo=MADRID)]),
    ],
)
def test_a_change_of_the_clocks(column):
    start, end = datetime(2024, 3, 31, 1, 30), datetime(2024, 3, 31, 3, 30)
    assert pf.score("mttr", column(start), column(end)) == 3600
    assert pf.score("mttr", column(start), column(end), timezone="Asia/Tokyo") == 3600
    for naive in ([end], ["31/Mar/24 3:30 AM"], np.array([end], "datetime64[ns]")):
        assert pf.score("mttr", column(start), naive, timezone="Europe/Madrid") == 3600


def test_local_times_that_are_not_one_moment():
    for text in ("2024-03-31 02:30", "2024-10-27 02:30"):
        with pytest.raises(ValueError, match="clocks changed in Europe/Madrid"):
            between("2024-01-01", text, timezone="Europe/Madrid")
    twice = datetime(2024, 10, 27, 2, 30, tzinfo=MADRID)
    assert between(twice, twice.replace(fold=1)) == 3600
    with pytest.raises(ValueError, match="Did you mean 'Europe/Madrid'"):
        between(twice, twice, timezone="Europe/Madird")


@pytest.mark.parametrize("unit", ["h", "s", "ms", "us", "ns"])
def test_units_are_read_and_sums_do_not_overflow(unit):
    start = np.full(1_000_000, "2024-01-01", "datetime64[ns]")
    end = (start + np.timedelta64(4, "h")).astype(f"datetime64[{unit}]")
    assert pf.score("mttd", start, end) == 14_400


def test_written_times_agree_with_datetime_arithmetic():
    rng = np.random.default_rng(0)
    for first, length, minutes in rng.integers(
        [0, 0, -720], [2**51, 2**40, 840], (200, 3)
    ).tolist():
        start = datetime(1970, 1, 1, tzinfo=timezone.utc) + timedelta(microseconds=first)
        end = (start + timedelta(microseconds=length)).astimezone(
            timezone(timedelta(minutes=minutes))
        )
        assert between(str(start), end.isoformat()) == pytest.approx(length / 1e6, rel=1e-15)


@pytest.mark.parametrize("still_open", [None, "", " ", np.nan, pd.NaT, np.datetime64("NaT")])
def test_open_incidents_are_counted_apart(still_open):
    start = ["2024-01-01"] * 3 + [None]
    end = [still_open, "2024-01-01 01:00", "2024-01-01 03:00", "2024-01-02"]
    result = pf.bootstrap("mttr", start, end, missing="drop", rng=0)
    assert (result.estimate, result.n) == (7200, 2)
    assert "1 open incident (no end time) left out." in result.notes
    assert "1 row without a start time dropped." in result.notes


@pytest.mark.parametrize(
    ("metric", "statistic"),
    [
        ("tokens_per_second", lambda a, b, axis: a.sum(axis) / b.sum(axis)),
        ("mttd", lambda a, b, axis: (b - a).mean(axis)),
        ("mttr", lambda a, b, axis: (b - a).mean(axis)),
        *((f"p{p}", lambda a, b, axis, p=p: np.percentile(b - a, p, axis)) for p in (50, 95, 99)),
    ],
)
def test_intervals_and_comparisons(metric, statistic):
    rng = np.random.default_rng(0)
    first = rng.uniform(50, 150, 600)
    second = first + rng.gamma(4, 20, 600)
    ours = pf.bootstrap(metric, first, second, method="percentile", rng=1)
    theirs = scipy.stats.bootstrap(
        (first, second), statistic, paired=True, method="percentile", n_resamples=1999, rng=1
    )
    assert ours.estimate == pytest.approx(statistic(first, second, 0))
    assert ours.confidence_interval == pytest.approx(
        tuple(theirs.confidence_interval), abs=0.5 * theirs.standard_error
    )
    systems = {"a": (first, second), "b": (first, 2 * second)}
    for paired in (True, False):
        pair = pf.compare(metric, systems, paired=paired, n_resamples=999, rng=2)["a", "b"]
        assert pair.difference == pytest.approx(ours.estimate - statistic(*systems["b"], 0))
        assert pair.confidence_interval.low < pair.difference < pair.confidence_interval.high
        assert pair.pvalue < 0.05


@pytest.mark.parametrize(
    ("service", "n", "hours"),
    [("API", 218, 2.56), ("ChatGPT", 138, 3.64), ("Labs", 31, 3.03), ("Playground", 30, 2.95)],
)
def test_published_outage_times(shared, service, n, hours):
    table = pf.io.read_table(shared / "incidents/llm_services/incident_stages.csv")
    stages = ["investigating", "identified", "monitoring", "resolved"]
    times = [pl.col(f"{stage}_timestamp") for stage in stages]
    disorder = pl.any_horizontal(a > b for a, b in pairwise(times))
    table = table.filter(pl.col(service) == "1", ~disorder.fill_null(False))
    start, end = table.select(pl.min_horizontal(times[:3]), times[3])
    result = pf.bootstrap("mttr", start, end, missing="drop", rng=0)
    assert (result.n, round(result.estimate / 3600, 2)) == (n, hours)


def test_a_jira_export(shared):
    table = pf.io.read_table(shared / "incidents/jira_export/Jira.csv")
    result = pf.bootstrap("mttr", table["Created"], table["Resolved"], rng=0)
    assert (result.n, result.estimate / 3600) == (9, pytest.approx(224.3462962962963))
    assert "17 open incidents (no end time) left out." in result.notes


def test_github_incidents(shared):
    table = pf.io.read_table(shared / "incidents/github_status/incidents.jsonl")
    times = table["started_at"], table["resolved_at"]
    assert pf.score("mttr", *times) / 60 == pytest.approx(224.993894993895)
    assert pf.score("p50", *times) / 60 == 67
    began = table["impact_window"].str.json_path_match("$.start_at")
    with pytest.raises(ValueError, match=r"end is before start .* 2 in all"):
        pf.score("mttd", began, table["started_at"], missing="drop")


def test_carbon():
    assert pf.co2eq(2, 0.25) == 0.5
    assert pf.co2eq([1, 2], [0.5, 0.25], pue=pf.pue(150, 100)).tolist() == [0.75, 0.75]
    assert pf.pue([120, 150], 100).tolist() == [1.2, 1.5]
    for call, message in [
        (lambda: pf.co2eq(2, 174), "divide it by 1000"),
        (lambda: pf.co2eq(-1, 0.2), "energy_kwh is -1"),
        (lambda: pf.co2eq([1, None], 0.2), "missing value"),
        (lambda: pf.co2eq([1], [0.2, 0.2]), "same length"),
        (lambda: pf.co2eq(1, 0.2, pue=0.9), "pue has 0.9"),
        (lambda: pf.pue(100, 150), "Check the order"),
        (lambda: pf.pue([1, 0], [1, 0]), "at row 1"),
    ]:
        with pytest.raises(ValueError, match=message):
            call()


@pytest.mark.parametrize(
    ("metric", "data", "options", "value", "note"),
    [
        ("mttr", ([0, 0, 5], [1, 3, None]), {}, 2, "1 open incident"),
        ("mttd", ([0, 0, None], [1, 3, 9]), {"missing": "drop"}, 2, "1 row without a start"),
        ("p50", ([0, 0, None], [1, 3, 9]), {"missing": "drop"}, 2, "1 row without a request"),
        ("tokens_per_second", ([1, 3, 9], [1, 1, 0]), {}, 2, "1 request with a zero"),
        ("tokens_per_second", ([1, 3, None], [1, 1, 1]), {}, 2, "1 request with no token"),
        ("perplexity", ([[0.0], [0.0], [None]],), {}, 1, "1 item with no scored"),
        (
            "mrr",
            ({"a": [1], "b": [1], "c": [1]}, {"a": [1], "b": [2]}),
            {"queries": "shared"},
            0.5,
            "left out: 1",
        ),
    ],
)
def test_no_item_is_left_out_silently(metric, data, options, value, note):
    with pytest.warns(UserWarning, match=note):
        assert pf.score(metric, *data, **options) == value
    result = pf.bootstrap(metric, *data, n_resamples=99, rng=0, **options)
    assert result.n == 2
    assert any(note in one for one in result.notes)


@pytest.mark.parametrize("metric", ["mttr", "tokens_per_second"])
def test_a_gap_can_be_made_an_error(metric):
    with pytest.raises(ValueError, match=r"missing value .* row 1"):
        pf.score(metric, [1, 1], [2, None], missing="raise")


def test_nanosecond_clocks_stay_exact_beside_a_gap():
    now = 1_700_000_000_000_000_001
    assert pf.score("p50", [now, now], [now + 100, None], missing="drop") == 100


def test_numbers_and_durations_are_not_subtracted():
    with pytest.raises(TypeError, match="plain numbers and the other durations"):
        pf.score("mttr", [0, 5], np.array([1, 2], "m8[h]"))


@pytest.mark.parametrize(
    ("metric", "data", "message"),
    [
        ("mttr", ([20240101, 20240131], [20240102, 20240201]), "year, month and day"),
        ("tokens_per_second", ([79, 63], [2530305000, 2006086000]), "nanoseconds"),
    ],
)
def test_other_units_than_seconds_are_noticed(metric, data, message):
    with pytest.warns(UserWarning, match=message):
        pf.score(metric, *data)
