"""The same content gives the same outcome at any size. All data here is synthetic."""

import csv
import gzip
import io
import json
import random
from datetime import datetime, timedelta

import numpy as np
import polars as pl
import pytest
from commands import run, taken_as_large
from sklearn import metrics

from puma_fast._messages import InputError
from puma_fast._sources import collect
from puma_fast.io import _delimited, _parts, _plain
from puma_fast.io._files import File
from puma_fast.io._number_columns import as_numbers
from puma_fast.io._numbers import parse_numbers
from puma_fast.io._scan import as_type, scan_table
from puma_fast.io._table import open_table

ACCURACY = "--metric accuracy --truth y --pred p --resamples 9 --json"
MAE = "--metric mae --truth y --pred p --resamples 9 --json"
ROC_AUC = "--metric roc_auc --truth y --pred p --pos-label 1 --resamples 9 --json"
MEDIAN = "--metric median --pred p --resamples 9 --json"


@pytest.fixture(autouse=True)
def short_head(monkeypatch):
    """So that a few hundred rows reach past the part that the dialect is found from."""
    for module in (_delimited, _plain):
        monkeypatch.setattr(module, "HEAD_SIZE", 2000)


def outcome(paths, flags):
    """The message, or all of the scores that does not rest on the order of random draws."""
    found = run("score", paths, flags)
    if found.code:
        return found.refusal()
    return [(rounded(one["estimate"]), one["n"], one["audit"]) for one in found.json()]


def skipping_unlabelled(flags):
    return flags + " --skip-unlabelled" * ("--truth" in flags)


def rounded(estimate):
    return None if estimate is None else round(estimate, 7)


def at_any_size(paths, flags):
    small = outcome(paths, flags)
    with taken_as_large():
        assert outcome(paths, flags) == small
    return small


def saved(folder, *contents):
    paths = [folder / f"part-{number}" for number in range(len(contents))]
    for path, content in zip(paths, contents, strict=True):
        if isinstance(content, pl.DataFrame):
            content.write_parquet(path)
        else:
            path.write_bytes(content if isinstance(content, bytes) else content.encode())
    return paths


def test_unclosed_quotes_in_an_unused_column_lose_no_rows(tmp_path):
    rows = ["bug,bug,some text\n"] * 100_000
    rows[49_999] = rows[99_997] = 'bug,task,"some text\n'
    message = outcome(saved(tmp_path, "y,p,note\n" + "".join(rows)), ACCURACY)
    assert "line 50001: a quoted cell is not closed" in message


def test_the_decimal_mark_is_decided_across_parts(tmp_path):
    paths = saved(tmp_path, "y\tp\n1,5\t1\n2\t2\n", "y\tp\n1.200\t1000\n3\t3\n")
    assert at_any_size(paths, MAE) == [((0.5 + 200) / 4, 4, [])]


@pytest.mark.parametrize(
    ("row", "expected"),
    [
        ("a,a,x,,z", "line 302, column 5: the row has more cells"),
        ("a,a,x,z\na,a", "line 302, column 4: the row has more cells"),
        ('a,a,"x"y', "line 302: a quoted cell is not closed"),
        (",a,x", "line 302, column 'y': the true value is missing"),
        ('a,a,"x\n\ny"\n,a,x', "line 305, column 'y': the true value is missing"),
        ("a,a,x,", "past the last column in 1 row, the first on line 302"),
        ("a,a", "Filled up 1 short row with empty cells, the first on line 302"),
        ("", "Skipped 1 empty row, the first on line 302"),
        (' ,"",\u3000', "Skipped 1 empty row, the first on line 302"),
        ('"y",p,note', "Skipped 1 repeated header row, the first on line 302"),
        ("\ufeffy,p,note", "Skipped 1 repeated header row, the first on line 302"),
    ],
)
def test_a_late_flaw_is_named_with_its_line(tmp_path, row, expected):
    paths = saved(tmp_path, "y,p,note\n" + "a,a,text\n" * 300 + row + "\n" + "b,a,text\n" * 100)
    assert expected in str(at_any_size(paths, ACCURACY))


@pytest.mark.parametrize("before", [1, 400])
def test_tabs_without_quoting_are_found_wherever_the_quote_is(tmp_path, before):
    text = "y\tp\tnote\n" + "a\ta\ttext\n" * before + 'a\tb\t"Hi\na\ta\tx\na\tb\t5"\n'
    rows = before + 3
    ((estimate, n, _),) = at_any_size(saved(tmp_path, text), ACCURACY)
    assert (estimate, n) == (pytest.approx(1 - 2 / rows), rows)


@pytest.mark.parametrize("before", [1, 400])
def test_another_column_shows_the_decimal_mark_wherever_it_does(tmp_path, before):
    text = "y\tp\tcost\n" + "1.200\t1000\t3\n" * before + "1.200\t1000\t2,5\n"
    assert at_any_size(saved(tmp_path, text), MAE) == [(200, before + 1, [])]


@pytest.mark.parametrize("before", [1, 400])
def test_a_column_without_a_name_may_be_filled_anywhere(tmp_path, before):
    text = "y,p,\n" + "a,a,\n" * before + "a,a,a remark\n"
    assert at_any_size(saved(tmp_path, text), ACCURACY) == [(1, before + 1, [])]


def test_a_last_row_of_means_is_no_item(tmp_path):
    text = "id,y,p\n" + "a,1,2\nb,2,1\n" * 200 + "Average,1.5,1.5\n"
    ((estimate, n, (note,)),) = at_any_size(saved(tmp_path, text), MAE)
    assert (estimate, n, note["text"]) == (1, 400, "Skipped the row of totals on line 402.")


def test_stored_numbers_are_not_read_again_as_text(tmp_path):
    paths = saved(tmp_path, pl.DataFrame({"y": [1.125], "p": [1]}), "y;p\n2,5;2\n")
    assert at_any_size(paths, MAE) == [((0.125 + 0.5) / 2, 2, [])]


@pytest.mark.parametrize("other", [datetime(2024, 1, 1), timedelta(1), [1], {"a": 1}], ids=str)
def test_parts_whose_types_mean_different_things_are_refused(tmp_path, other):
    paths = saved(tmp_path, *(pl.DataFrame({"y": [1], "p": [cell]}) for cell in (1, other)))
    assert f"Column 'p' holds Int64 in {paths[0]}, but" in at_any_size(paths, MAE)


def test_a_row_of_any_kind_of_space_is_not_plain(tmp_path):
    for space in filter(str.isspace, map(chr, range(0x10000))):
        (path,) = saved(tmp_path, "y,p\n" + "a,a\n" * 300 + f'"{space}",\na,a\n')
        assert _plain.plain_csv(File(str(path)), None) is None, repr(space)


@pytest.mark.parametrize("quoting", [csv.QUOTE_MINIMAL, csv.QUOTE_ALL])
@pytest.mark.parametrize("line_end", ["\n", "\r\n"])
@pytest.mark.parametrize("pack", [bytes, gzip.compress])
def test_regular_files_go_to_the_fast_reader(tmp_path, quoting, line_end, pack):
    cells = ["bug", "", " x ", 'say "hi"', "a,b", "a\n\nb", "a\r\n", "é", "\ufeffx", "x^2", "NA"]
    rng = random.Random(0)
    rows = [[rng.choice(cells), rng.choice(cells), str(number)] for number in range(500)]
    text = io.StringIO(newline="")
    writer = csv.writer(text, quoting=quoting, lineterminator=line_end)
    writer.writerows([["A title"], ["y", "p", "id"], *rows])
    (path,) = saved(tmp_path, pack((text.getvalue() + line_end).encode("utf-8-sig")))
    with taken_as_large():
        assert len(_plain.plain_csv(File(str(path)), ["p", "Y"]).spans) > 1
        scan = scan_table([path], ["p", "Y"])
        found = pl.concat(stored(scan)).rows()
    assert found == [(p or None, y or None) for y, p, _ in rows]
    assert (scan.rows, scan.notes) == (500, ["Skipped 1 row above the header on line 2."])
    breaks = sum(cell.count("\n") for row in rows[:499] for cell in row)
    assert scan.place(499) == f"{path}, line {502 + breaks}"


NUMBERS = [
    *("", "NA", "nan", "3", "-7", "1e3", " 4 ", "1 234", "−３", "five", "inf", "1e999", "1_0"),
    *("True", "no", "1", "[1.250]", "tensor(2)", "[nan]", "[1e999]", "[True]", "(2)"),
    *("1.200", "12.345e2", "1,200", "0.125", "2.5", "5.", "1,234.5", "0,125", "2,5", "1.234,5"),
]


def test_batches_of_numbers_are_those_of_the_cells_read_one_by_one(tmp_path):
    rng = random.Random(0)
    for _ in range(150):
        cells = rng.choices(rng.sample(NUMBERS, 3), k=6)
        strict = rng.random() < 0.5
        parts = ["id;x\n" + "".join(f"a;{c}\n" for c in own) for own in (cells[:3], cells[3:])]
        scan = scan_table(saved(tmp_path, *parts), ["x"])

        def where(row, scan=scan):
            return f"{scan.place(row)}, column 'x'"

        expected = result_of(parse_numbers, cells, where, scan.decimal(), strict)
        assert result_of(numbers_in, scan, "x", strict) == expected, cells


def numbers_in(scan, name, strict):
    mark = scan.notations([name], lenient=[] if strict else [name])[name]
    return [number for batch in stored(scan) for number in as_numbers(batch[name], mark)]


def stored(scan):
    return [batch for part in scan.parts for batch in part.batches()]


def result_of(function, *arguments):
    try:
        return function(*arguments)
    except InputError as error:
        return str(error)


CELLS = [*NUMBERS, " ", '""', '"a""b"', '"a\nb"', '"a\r\nb"', '"a,;\tb"', '5"', '"x', '"x"y', "é"]
BYTES = [b'"', b"\n", b"\r", b"\r\n", b"\x00", b"\xe9", b",", b";", b"\t", b" ", b"\xef\xbb\xbf"]


def mutated_csv(rng):
    separator = rng.choice(",,\t\t;|")
    header = rng.choice([["y", "p", "note"], ["id", "p", "y"], ["y", "p"]])
    pool = rng.choice([["1", "2", "3"], ["1.5", "2.25", "3"], ["1.200", "3"], ['"1,5"', "2"]])
    rows = [header, *(rng.choices(pool, k=len(header)) for _ in range(rng.choice([4, 330])))]
    for _ in range(rng.choice([0, 1, 1, 2])):
        place = rng.choice([0, len(rows) - 1, *rng.choices(range(len(rows)), k=6)])
        row = list(rows[place]) or [""]
        changed = row.copy()
        changed[rng.randrange(len(row))] = rng.choice(CELLS)
        odd = [[], [""] * len(row), [" "] * len(row), header, ["# a comment"], ["Total", *row[1:]]]
        ragged = [row[:-1], [*row, ""], [*row, "", "x"]]
        rows[place : place + 1] = rng.choice(
            [[changed], [changed], [changed], [row, rng.choice(odd)], [rng.choice(ragged)]]
        )
    end = rng.choice(["\n"] * 6 + ["\r\n"] * 3 + ["\r"])
    start = rng.choice([""] * 9 + ["\ufeff", "A title" + end, f"sep={separator}{end}", end])
    text = start + end.join(map(separator.join, rows)) + end * rng.choice([0, 1, 1, 3])
    data = text.encode(rng.choice(["utf-8"] * 12 + ["utf-16", "cp1252"]), "replace")
    if rng.random() < 0.25:
        place = rng.randrange(len(data))
        data = data[:place] + rng.choice([*BYTES, b""]) + data[place + rng.choice([0, 1]) :]
    return gzip.compress(data) if rng.random() < 0.1 else data


def mutated_json_lines(rng):
    rows = [{"y": rng.randint(1, 3), "p": rng.randint(1, 3)} for _ in range(rng.choice([3, 220]))]
    cell = rng.choice([1, 2.5, "2,5", "x", None, True, [1]])
    rows[-1] = rng.choice([rows[-1] | {rng.choice("yp"): cell}, {"y": 1, "other": cell}])
    return "\n".join(map(json.dumps, rows))


def mutated_frame(rng):
    pools = [[1, 2], [1.125, 2.0, float("nan")], [0.0, -0.0], ["1", "2,5"], [True], [None]]
    size = rng.choice([0, 3, 220])
    truth = pl.Series(rng.choices(rng.choice(pools[:2])[:2], k=size))
    return pl.DataFrame({"p": rng.choices(rng.choice(pools), k=size), "y": truth})


def read_whole(pattern):
    source = open_table(pattern, ["y", "p"])
    places = [source.place(row) for row in range(len(source.frame))[-1:]]
    numbers = result_of(lambda: source.numbers("y").to_list())
    return str(source.frame.rows()), source.notes, places, numbers


def read_in_batches(pattern):
    scan = scan_table([pattern], ["y", "p"])
    typed = ([as_type(c, scan.schema[c.name]) for c in batch] for batch in stored(scan))
    rows = [row for columns in typed for row in zip(*columns, strict=True)]
    places = [scan.place(row) for row in range(scan.rows)[-1:]]
    return str(rows), scan.notes, places, result_of(numbers_in, scan, "y", True)


@pytest.mark.parametrize("seed", range(4))
def test_mutated_files_are_read_alike_at_any_size(tmp_path, seed):
    rng = random.Random(seed)
    fast = 0
    for _ in range(60):
        (path,) = saved(tmp_path, mutated_csv(rng))
        small = result_of(read_whole, path)
        with taken_as_large():
            assert result_of(read_in_batches, path) == small
            assert result_of(read_whole, path) == small
            fast += _plain.plain_csv(File(str(path)), ["y", "p"]) is not None
    assert 10 < fast < 50


@pytest.mark.parametrize("seed", range(4))
def test_mutated_parts_are_scored_alike_at_any_size(tmp_path_factory, seed):
    rng = random.Random(seed)
    makers = [mutated_csv, mutated_csv, mutated_json_lines, mutated_frame]
    for _ in range(30):
        folder = tmp_path_factory.mktemp("parts")
        paths = saved(folder, *(make(rng) for make in rng.choices(makers, k=rng.randint(1, 3))))
        flags = rng.choice([ACCURACY, MAE, ROC_AUC, MEDIAN])
        flags = rng.choice([flags, skipping_unlabelled(flags)])
        at_any_size(rng.choice([paths, [folder / "part-*"]]), flags)
        small = result_of(read_whole, folder / "part-*")
        with taken_as_large():
            assert result_of(read_in_batches, folder / "part-*") == small


@pytest.fixture(scope="module")
def scheduler():
    from distributed import LocalCluster

    with LocalCluster(
        n_workers=1, threads_per_worker=1, host="127.0.0.1", dashboard_address="127.0.0.1:0"
    ) as cluster:
        yield f" --scheduler {cluster.scheduler_address}"


@pytest.fixture
def messy(tmp_path, monkeypatch):
    """The clean rows of four files, named from another folder than the workers'.

    The second file has no true value. "Bug" is the first file's spelling, and "bug" the whole's.
    """
    monkeypatch.chdir(tmp_path)
    rng = np.random.default_rng(0)
    y = rng.normal(20, 3, 900)
    is_bug = rng.random(900) < 0.4
    rows = pl.DataFrame(
        {
            "y": y,
            "p": y + rng.normal(size=900),
            "kind": np.where(is_bug, "bug", "task"),
            "guess": np.where(is_bug ^ (rng.random(900) < 0.2), "bug", "task"),
            "risk": (is_bug + 2 * rng.random(900)) / 3,
        }
    )
    rows[700, "guess"], rows[701, "guess"] = "idea", None
    rows[5, "risk"] = rows[800, "risk"] = None
    first = rows[:150].with_columns(
        pl.col("kind").str.to_titlecase(), pl.col("risk").cast(pl.String).fill_null("unsure")
    )
    unlabelled = rows[:40].with_columns(y=None, kind=pl.lit(" "))
    parts = ["A title\n" + first.write_csv(), unlabelled.write_csv(), rows[150:750]]
    saved(tmp_path, *parts, rows[750:].fill_nan(None).write_ndjson())
    return rows


def every_way(flags, scheduler):
    """The command's outcome when the files are small, held, read again, and on a scheduler."""
    found = [run("score part-*", flags)]
    for held_bytes, where in [(1 << 20, ""), (0, ""), (1 << 20, scheduler)]:
        with taken_as_large(held_bytes), pytest.MonkeyPatch.context() as patch:
            patch.setattr(collect, "FEW_CELLS", 50)
            if where:
                # The workers' batches keep their usual length.
                patch.setattr(_parts, "BATCH_ROWS", 600)
            found.append(run("score part-*", flags + where))
    return found


def scored(rows, metric):
    return metric(*rows.drop_nulls("risk").select(pl.col("kind") == "bug", "risk"))


EXPECTED = {
    "--truth y --pred p --metric mae --metric rmse": lambda rows: [
        metrics.mean_absolute_error(rows["y"], rows["p"]),
        metrics.root_mean_squared_error(rows["y"], rows["p"]),
    ],
    "--truth y --pred p --metric mdae --metric spearman --metric mae": lambda rows: [
        metrics.median_absolute_error(rows["y"], rows["p"]),
        np.corrcoef(rows["y"].rank(), rows["p"].rank())[0, 1],
        metrics.mean_absolute_error(rows["y"], rows["p"]),
    ],
    "--truth kind --pred guess --pred kind --metric f1 --pos-label BUG": lambda rows: [
        metrics.f1_score(rows["kind"] == "bug", rows["guess"].fill_null("") == "bug"),
        1,
    ],
    "--truth kind --pred risk --metric brier --metric roc_auc --pos-label bug": lambda rows: [
        scored(rows, metrics.brier_score_loss),
        scored(rows, metrics.roc_auc_score),
    ],
    "--pred y --metric mean": lambda rows: [np.mean(rows["y"].to_numpy())],
}


@pytest.mark.parametrize("flags", EXPECTED)
def test_files_are_scored_alike_whole_streamed_and_on_a_scheduler(messy, scheduler, flags):
    outcomes = every_way(f"{skipping_unlabelled(flags)} --resamples 2000 --json", scheduler)
    small, *others = (found.json() for found in outcomes)
    assert [one["estimate"] for one in small] == pytest.approx(EXPECTED[flags](messy))
    for scores in others:
        for one, expected in zip(scores, small, strict=True):
            for key in ("system", "metric", "n", "method", "notes", "audit", "labels"):
                assert one[key] == expected[key]
            assert one["estimate"] == pytest.approx(expected["estimate"], rel=1e-12)
            ends = [expected["low"], expected["high"]]
            assert [one["low"], one["high"]] == pytest.approx(ends, abs=0.1 * np.ptp(ends))


@pytest.mark.parametrize(
    ("flags", "cell", "expected"),
    [
        (
            "--truth y --metric mae",
            0.5,
            "part-1, line 2, column 'y': the true value is missing (40",
        ),
        ("--truth kind --metric brier --pos-label bug", 0.5, "part-1, line 2, column 'kind'"),
        ("--truth kind --metric brier --skip-unlabelled", 0.5, "Pass --pos-label"),
        (
            "--truth kind --metric ece --pos-label bug --skip-unlabelled",
            2,
            "2.0 at part-2, row 451",
        ),
        (
            "--truth risk --pred y --metric mae",
            0.5,
            "part-0, line 8, column 'risk': 'unsure' is not",
        ),
        ("--truth y --metric tokens_per_second --skip-unlabelled", -1, "-1 at part-2, row 451"),
    ],
)
def test_files_are_refused_alike_everywhere(messy, scheduler, flags, cell, expected):
    messy[600, "risk"] = cell
    messy[150:750].write_parquet("part-2")
    small, *others = (found.refusal() for found in every_way(f"{flags} --pred risk", scheduler))
    assert expected in small
    assert others == [small] * 3


def test_a_stored_infinity_is_no_true_value(tmp_path):
    rows = pl.DataFrame({"y": [1.0] * 300 + [np.inf], "p": [np.inf] + [1.0] * 300})
    assert "row 301, column 'y': 'inf' is not" in at_any_size(saved(tmp_path, rows), MAE)


def test_stored_bytes_are_no_numbers(tmp_path):
    rows = pl.DataFrame({"y": [1, 2], "p": [b"1", b"\xff"]})
    assert "column 'p' holds Binary, not numbers" in at_any_size(saved(tmp_path, rows), MAE)


def test_a_positive_class_without_any_score_is_no_misspelling(tmp_path):
    text = "y,p\n1,\n" + "2,0.5\n3,0.25\n" * 150
    ((estimate, n, _),) = at_any_size(saved(tmp_path, text), ROC_AUC.replace("roc_auc", "brier"))
    assert (estimate, n) == ((0.5**2 + 0.25**2) / 2, 300)


def test_neither_format_nor_memory_moves_the_cuts_between_batches(tmp_path, monkeypatch):
    monkeypatch.setattr(collect, "FEW_CELLS", 50)
    rows = pl.DataFrame(np.random.default_rng(0).random((950, 2)), ["y", "p"])
    paths, found = saved(tmp_path, rows, rows.write_csv(), rows.write_ndjson()), []
    for held_bytes in (0, 1 << 20):
        with taken_as_large(held_bytes):
            found += [run("score", path, MAE).json() for path in paths]
    assert found == [found[0]] * 6


@pytest.mark.parametrize("metric", ["accuracy", "mae"])
def test_files_that_fit_the_budget_are_read_once(tmp_path, monkeypatch, metric):
    monkeypatch.setattr(collect, "FEW_CELLS", 50)
    rows = pl.DataFrame(np.random.default_rng(0).random((950, 2)), ["y", "p"])
    read, collected = [], _parts.Part.collect

    def counting(part, query):
        read.append(len(found := collected(part, query)))
        return found

    monkeypatch.setattr(_parts.Part, "collect", counting)
    with taken_as_large(1 << 20):
        run("score", saved(tmp_path, rows), MAE.replace("mae", metric), "--pred y").json()
    assert sum(read) == 950
