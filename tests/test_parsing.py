import json
import random
import sys
import threading
from http.server import BaseHTTPRequestHandler, HTTPServer

import numpy as np
import pandas as pd
import polars as pl
import pyarrow as pa
import pytest
from scipy.stats import binomtest

import puma_fast as pf

OK, PARSE, FORMAT = "ok", "parse_failure", "format_failure"
TABLE = "| id | points |\n|:--|--:|\n| A-1 | 3 |\n| A-2 | 13 |"
ROWS = [{"id": "A-1", "points": "3"}, {"id": "A-2", "points": "13"}]


def outcome(reply, **options):
    """The strict status, and the status and value after extraction."""
    result = pf.parse_rate([reply], **options)
    assert (result.reasons[0] is None) == (result.statuses[0] == OK)
    assert pf.score("spr", [reply], **options) == result.strict_rate
    assert pf.score("spr", [reply], extract=True, **options) == result.extracted_rate
    return result.strict_statuses[0], result.statuses[0], result.values[0]


def short(value):
    return ascii(value)[:40]


@pytest.mark.parametrize(
    ("reply", "reason"),
    [
        ('{"a": NaN}', "NaN is not JSON"),
        ('{"a": -Infinity}', "Infinity is not JSON"),
        ('{"a": 1e999}', "too large"),
        ('{"a": {"b": 1, "c": 2, "b": 3}}', "'b' is repeated"),
        ('{"a":1,}', "line 1, column"),
        ('{"a": "x\ny"}', "control character"),
        ("{'a': 1}", "double quotes"),
        ("", "empty response"),
        (" \n", "empty response"),
        (None, "no response"),
        (float("nan"), "no response"),
        ('{"points": 1', "cut off"),
        ('```json\n{"points": 1', "cut off"),
        ('{"a": {"points": 1}, "b": [1, 2], "c": ', "cut off"),
        ('Like {"points": 5}. Mine: {"points": 1', "cut off"),
        ('{a: {"points": 1}}', "double quotes"),
        ('{"a": "say "}" and [1, 2]"}', "quote or bracket"),
        ('{"a": {"b": 1}}, "points": 3}', "quote or bracket"),
        ('<think>Perhaps {"points": 1}', "inside <think>"),
        ('Either {"points": 1} or {"points": 2}', "different answers"),
        ("As shown in [2], I cannot tell.", "Expecting value"),
        ("[" * 101 + "]" * 101, "100 levels"),
        ('{"a":' * 100_000 + "1" + "}" * 100_000, "100 levels"),
        ("[" + "9" * 5000 + "]", "digits"),
    ],
    ids=short,
)
def test_json_parse_failures(reply, reason):
    assert outcome(reply) == (PARSE, PARSE, None)
    assert reason in pf.parse_rate([reply]).reasons[0]


def test_two_values_are_not_one():
    assert outcome("{} {}")[0] == PARSE


def test_depth_counts_nesting_only():
    for reply in ("[" * 100 + "]" * 100, json.dumps([[]] * 500), json.dumps(["[" * 500])):
        assert outcome(reply) == (OK, OK, json.loads(reply))


@pytest.mark.parametrize("reply", ["42", "null", '"{}"', "true"])
def test_a_bare_value_has_the_wrong_shape(reply):
    assert outcome(reply) == (FORMAT, FORMAT, json.loads(reply))


@pytest.mark.parametrize(
    "reply",
    [
        "```json\n%s\n```",
        "Sure:\r\n```JSON\r\n%s\r\n```\r\nDone.",
        "```\n%s\n```",
        "```json\n%s```",
        "```json %s ```",
        "```json\n%s",
        "1. Answer\n   ```json\n   %s\n   ```",
        '```python\nx = {"a": 1}\n```\n```json\n%s\n```',
        "```\nprint(1)\n```\nSo %s",
        '```json\n%s\n```\nNext question:\n```json\n{"a": 1}\n```',
        "Here it is: %s as in [2].",
        "From [1] and {name}, with :-[ and {} aside, %s",
        "\ufeff%s",
        '<think>A 5" disk, so {"a": 1} or {</think>%s',
        'So {"a": 1}?\n</think>\n\n%s',
        'Well.\n<THINKING>\n```json\n{"a": 1}\n```\n</THINKING>\n%s',
    ],
    ids=short,
)
def test_json_is_extracted(reply):
    value = {"a": 'a fence ```json\n{"b": 2}\n``` and } and </think> and <think>', "b": [2]}
    for indent in (None, 2):
        assert outcome(reply % json.dumps(value, indent=indent)) == (PARSE, OK, value)


def test_extraction_looks_for_the_right_shape():
    assert outcome('The labels are ["bug", "ui"] [2].')[2] == ["bug", "ui"]
    assert outcome("Points: [3, 5]")[2] == [3, 5]
    assert outcome('I wrote "{"p": 3}" for you.')[2] == {"p": 3}
    for reply in ('Given {"id": 7}, {"p": 3}', '```json\n{"id": 7}\n```\n```json\n{"p": 3}\n```'):
        assert outcome(reply, required="p") == (PARSE, OK, {"p": 3})
        assert outcome(reply, required="q") == (PARSE, FORMAT, {"id": 7})
    assert outcome('{"answer": {"p": 3}}', required="p")[:2] == (FORMAT, FORMAT)


def random_value(rng, depth=0):
    if depth and (depth > 3 or rng.random() < 0.5):
        text = "".join(rng.choices('a"\\{}[]`\n:é|', k=rng.randrange(6)))
        return rng.choice([text, text, None, True, rng.randrange(-99, 99), rng.random()])
    items = [random_value(rng, depth + 1) for _ in range(rng.randrange(1, 4))]
    return items if depth and rng.random() < 0.5 else {f"k{i}": v for i, v in enumerate(items)}


def test_whole_answers_are_found_and_truncated_ones_never():
    rng = random.Random(0)
    for value in (random_value(rng) for _ in range(60)):
        text = json.dumps(value, indent=rng.choice([None, 1]))
        assert outcome(text, format="yaml") == outcome(f" {text}\n") == (OK, OK, value)
        for before, after in (("", ""), ("Sure: ", " Bye."), ("```json\n", "\n```")):
            assert outcome(before + text + after)[1:] == (OK, value)
            cut = [before + text[:end] for end in range(len(text))]
            assert set(pf.parse_rate(cut).statuses) == {PARSE}


@pytest.mark.parametrize("format", ["json", "yaml", "markdown"])
def test_no_reply_stops_the_batch(format):
    good = TABLE if format == "markdown" else '{"a": 1}'
    pieces = ["[", '{"a":', "`", "~", '"\\', "<think>", "</think>", "\ud800", "\0", "|"]
    replies = [piece * 100_000 for piece in pieces] + ['{"' + '\\"' * 20_000, good]
    result = pf.parse_rate(replies, format=format, required=[] if format == "markdown" else ["a"])
    assert [status == OK for status in result.statuses] == [False] * 11 + [True]
    json.dumps(result.to_dict(), allow_nan=False)


class TestShape:
    def test_required_fields(self):
        replies = ['{"a": null, "b": 1, "c": 2}', '{"a": 1}', '[{"a": 1, "b": 2}]']
        result = pf.parse_rate(replies, required=["a", "b"])
        assert result.statuses == [OK, FORMAT, FORMAT]
        assert result.reasons[1] == "lacks 'b'"

    def test_schema(self):
        schema = {
            "$defs": {"small": {"type": "integer", "maximum": 13}},
            "properties": {"p": {"$ref": "#/$defs/small"}},
        }
        result = pf.parse_rate(['{"p": 3}', '{"p": "3"}', '{"p": 21}', "{}"], schema=schema)
        assert result.statuses == [OK, FORMAT, FORMAT, OK]
        assert result.reasons[1].startswith("$.p: '3'")
        assert outcome("{}", schema=schema, required="p")[0] == FORMAT
        assert outcome("42", schema={"type": "integer"}) == (OK, OK, 42)

    def test_the_schemas_draft_is_used(self):
        draft4 = "http://json-schema.org/draft-04/schema#"
        schema = {"$schema": draft4, "maximum": 3, "exclusiveMaximum": True}
        assert pf.parse_rate(["2", "3"], schema=schema).statuses == [OK, FORMAT]
        assert "$schema" in schema

    def test_unique_items(self):
        many = json.dumps([{"a": number} for number in range(30_000)])
        replies = [many, "[1, true]", "[1, 1.0]", '[{"a": 1, "b": [2]}, {"b": [2], "a": 1}]']
        statuses = pf.parse_rate(replies, schema={"uniqueItems": True}).statuses
        assert statuses == [OK, OK, FORMAT, FORMAT]

    def test_a_value_that_breaks_the_validator_fails_alone(self):
        result = pf.parse_rate([".nan", ".inf", "1.5"], format="yaml", schema={"multipleOf": 0.5})
        assert result.statuses == [FORMAT, FORMAT, OK]

    def test_references_are_never_fetched(self, tmp_path):
        requests = []

        class Handler(BaseHTTPRequestHandler):
            def do_GET(self):
                requests.append(self.path)
                self.send_error(404)

        (tmp_path / "schema.json").write_text("{}")
        with HTTPServer(("127.0.0.1", 0), Handler) as server:
            threading.Thread(target=server.serve_forever, args=(0.01,), daemon=True).start()
            served = f"http://127.0.0.1:{server.server_port}/schema.json"
            for address in (served, (tmp_path / "schema.json").as_uri()):
                with pytest.raises(ValueError, match="never fetched"):
                    pf.parse_rate(["{}"], schema={"$ref": address})
            server.shutdown()
        assert requests == []


class TestYaml:
    def test_scalars_follow_yaml_1_2(self):
        reply = (
            "a: [no, 010, 0o10, 0x1f, 1e3, -.inf, ~, TRUE, 2024-01-01, 1:30, '1', !!str 2]\n3: x"
        )
        expected = ["no", 10, 8, 31, 1000.0, -np.inf, None, True, "2024-01-01", "1:30", "1", "2"]
        assert outcome(reply, format="yaml") == (OK, OK, {"a": expected, "3": "x"})

    def test_aliases(self):
        assert outcome("a: &x [1]\nb: *x", format="yaml")[2] == {"a": [1], "b": [1]}

    def test_prose_is_a_scalar(self):
        assert outcome("I cannot tell.", format="yaml")[:2] == (FORMAT, FORMAT)

    @pytest.mark.parametrize(
        ("reply", "reason"),
        [
            ("a: 1\na: 2", "repeated"),
            ("a: 1\n---\na: 2", "2 YAML documents"),
            ('a: "open', "line 1"),
            ("a: 1\npoin", "line 2"),
            ("```yaml\npoints: 1", "cut off"),
            ("a: &x [*x]", "alias"),
            ("a: !!int x", "tag"),
            ("a: 0x" + "f" * 5000, "too large"),
            ("{[1]: 2}", "key"),
            ("[" * 900 + "@", "100 levels"),
            ("- " * 101 + "a", "100 levels"),
            ("a0: &a0 []\n" + "".join(f"a{i + 1}: &a{i + 1} [*a{i}]\n" for i in range(200)), "100"),
            (
                "a0: &a0 x\n" + "".join(f"a{i + 1}: &a{i + 1} [*a{i}, *a{i}]\n" for i in range(60)),
                "aliases expand",
            ),
            ("a: " + "x" * 100_000, "longer than"),
        ],
        ids=short,
    )
    def test_parse_failures(self, reply, reason):
        assert outcome(reply, format="yaml") == (PARSE, PARSE, None)
        assert reason in pf.parse_rate([reply], format="yaml").reasons[0]

    def test_tags_run_nothing(self, tmp_path):
        reply = f"a: !!python/object/apply:os.mkdir ['{tmp_path / 'made'}']"
        assert outcome(reply, format="yaml") == (PARSE, PARSE, None)
        assert not (tmp_path / "made").exists()

    @pytest.mark.parametrize(
        "reply",
        ["Sure:\n```yaml\n%s```\nBye.", "Sure!\n%s\nHope this helps.", "<think>\nhm\n</think>\n%s"],
    )
    def test_extraction(self, reply):
        answer = "fix: |\n  ```\n  x\n\n  ```\nstory points: 3\n"
        value = {"fix": "```\nx\n\n```\n", "story points": 3}
        assert outcome(reply % answer, format="yaml") == (PARSE, OK, value)


class TestMarkdown:
    def test_tables(self):
        assert outcome(TABLE, format="markdown", required=["id"]) == (OK, OK, ROWS)
        assert outcome(TABLE, format="markdown", required=["type"]) == (FORMAT, FORMAT, ROWS)
        bare = "a | b\r\n--- | :-:\r\nx \\| y | 2\r\n| | 3\r\n"
        assert outcome(bare, format="markdown")[2] == [
            {"a": "x | y", "b": "2"},
            {"a": "", "b": "3"},
        ]

    @pytest.mark.parametrize("reply", ["Here:\n\n%s\n\nBye.", "```markdown\n%s\n```", "Here:\n%s"])
    def test_extraction(self, reply):
        assert outcome(reply % TABLE, format="markdown") == (PARSE, OK, ROWS)

    @pytest.mark.parametrize(
        "reply",
        [
            TABLE[:-3],
            TABLE + "\n| A-3 |",
            TABLE + "\n| A-3 | 1 | 2 |",
            TABLE + "\n| A-3 | x \\|",
            "| a | a |\n|-|-|\n| 1 | 2 |",
            "| a | b |\n|-|-|",
            "| a | b |\n| 1 | 2 |",
        ],
    )
    def test_parse_failures(self, reply):
        assert outcome(reply, format="markdown") == (PARSE, PARSE, None)


@pytest.mark.parametrize("container", [list, tuple, iter, pd.Series, pl.Series, pa.array])
def test_a_failed_call_stays_in_the_denominator(container):
    replies = [None, "{}", "Sure: {}", "42"]
    result = pf.parse_rate(container(replies))
    assert (result.strict_rate, result.extracted_rate, result.n) == (0.25, 0.5, 4)
    assert pf.score("spr", container(replies)) == 0.25


def test_failed_calls_follow_an_explicit_policy():
    assert pf.score("spr", [None, "{}"], missing="drop") == 1
    assert pf.score("spr", [None, "{}"], missing="wrong") == 0.5
    with pytest.raises(ValueError, match="row 0"):
        pf.score("spr", [None, "{}"], missing="raise")


@pytest.mark.parametrize(("good", "flagged"), [(89, True), (90, False)])
def test_interval_and_flag(good, flagged):
    replies = ["{}"] * good + ["no"] * (100 - good)
    result = pf.bootstrap("spr", replies, rng=0)
    wilson = binomtest(good, 100).proportion_ci(method="wilson")
    assert result.confidence_interval == pytest.approx(tuple(wilson))
    assert any("90%" in note for note in result.notes) == flagged
    assert pf.parse_rate(replies).at_risk == flagged


def test_compare():
    systems = {"a": ["{}"] * 38 + [None] * 2, "b": ["{}"] * 28 + ["no"] * 12}
    difference = pf.compare("spr", systems, rng=0)["a", "b"]
    assert difference.difference == pytest.approx(0.25)
    assert difference.confidence_interval.low > 0
    assert difference.pvalue < 0.01


@pytest.mark.parametrize(
    ("responses", "options", "error", "message"),
    [
        ("{}", {}, TypeError, "responses must be a list"),
        ([], {}, ValueError, "responses is empty"),
        (["{}", {"a": 1}], {}, TypeError, "raw text"),
        (["{}"], {"format": "yml"}, ValueError, "Did you mean 'yaml'"),
        (["{}"], {"required": {"a": int}}, TypeError, "schema="),
        (["{}"], {"schema": "schema.json"}, TypeError, "as a dict"),
        (["{}"], {"schema": {"type": "str"}}, ValueError, "schema is not valid"),
    ],
)
def test_bad_input(responses, options, error, message):
    with pytest.raises(error, match=message):
        pf.parse_rate(responses, **options)


@pytest.mark.parametrize(
    ("module", "options"), [("ruamel.yaml", {"format": "yaml"}), ("jsonschema", {"schema": {}})]
)
def test_a_missing_extra_says_what_to_install(monkeypatch, module, options):
    monkeypatch.setitem(sys.modules, module, None)
    with pytest.raises(ImportError, match=r"pip install '\.\[parse\]'"):
        pf.parse_rate([None], **options)


@pytest.mark.parametrize(
    ("name", "key", "kind", "valid", "extracted"),
    [
        ("RateContext-llama3_instruct-fstring", "context_score", {"enum": [*range(6)]}, 76, 112),
        (
            "ParaphraseQuestions-llama3_instruct-fstring",
            "paraphrased_questions",
            {"type": "array", "items": {"type": "string"}},
            7,
            108,
        ),
        ("GenerateAnswer-llama3_instruct-dspy", "answer", {"type": "string"}, 103, 110),
    ],
)
def test_structured_rag_success_counts(shared, name, key, kind, valid, extracted):
    published = json.loads((shared / f"llm_json/structured_rag/{name}.json").read_bytes())
    replies = [entry["response"] for entry in published["all_responses"]]
    result = pf.parse_rate(replies, required=key, schema={"properties": {key: kind}})
    assert result.strict_statuses.count(OK) == published["num_successes"]
    assert result.strict_rate == published["success_rate"]
    assert result.n - result.strict_statuses.count(PARSE) == valid
    assert result.n - result.statuses.count(PARSE) == extracted


@pytest.mark.parametrize(
    ("model", "strict", "extracted"),
    [
        ("Phi-3.5-mini-instruct", 0, 564),
        ("Meta-Llama-3.1-8B-Instruct", 778, 778),
        ("gemma-2-2b-it", 0, 779),
    ],
)
def test_zeroeval_replies(shared, model, strict, extracted):
    entries = json.loads((shared / f"llm_json/zeroeval_crux/{model}.json").read_bytes())
    result = pf.parse_rate([entry["output"][0] for entry in entries])
    assert (result.strict_rate, result.extracted_rate) == (strict / 800, extracted / 800)
