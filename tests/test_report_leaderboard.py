"""The report on many systems."""

import pytest

import puma_fast as pf

# Each system is wrong on the first so many of 200 items: three tiers of near ties.
WRONG = {"c": 80, "a": 2, "b": 3, "d": 81, "e": 82, "f": 180}


def report(systems=WRONG, **options):
    truth = ["x", "y"] * 100
    other = {"x": "y", "y": "x"}
    columns = {s: [other[t] for t in truth[: WRONG[s]]] + truth[WRONG[s] :] for s in systems}
    data = {"truth": truth, "part": list("pqrs") * 50, **columns}
    options |= {"task": "classification", "metric": "accuracy", "resamples": 999}
    return pf.report(data, truth="truth", pred=list(systems), **options)


def test_many_systems_lead_with_their_ranks(tmp_path):
    (study,) = report(out=tmp_path, by="part").to_dict()["studies"]
    ranks = {system: tuple(rank.values()) for system, rank in study["ranks"].items()}
    tiers = [(1, 1, 2), (2, 1, 2), (3, 3, 5), (4, 3, 5), (5, 3, 5), (6, 6, 6)]
    assert list(ranks.items()) == list(zip("abcdef", tiers, strict=True))
    assert "Holm's correction over all pairs" in study["methods"]
    text = (tmp_path / "report.md").read_text(encoding="utf-8")
    body, appendix = text.split("## Appendix")
    assert body.index("## Leaderboard") < body.index("## Data audit")
    assert "Either a or b could be first. Only f could be last. Of the 15 pairs, 11 differ" in body
    assert "a gap only below b and e." in body
    assert "| 3 \\[3, 5\\] | c | 0.600 " in body
    assert "| System | s (n = 50) |" in body
    assert "| d | e | 0.005 " in appendix
    assert "| d | e |" not in body
    assert (tmp_path / "figures/leaderboard.pdf").exists()


def test_a_leaderboard_against_one_system():
    text = str(report(against="d"))
    assert "Of the 5 pairs with d, 3 differ clearly." in text
    assert "Each difference is from d;" in text


@pytest.mark.parametrize(("systems", "ranked"), [("a", 0), ("abcde", 5)])
def test_few_systems_have_no_leaderboard(systems, ranked):
    few = report(systems)
    assert "Rank" not in str(few)
    assert len(few.to_dict()["studies"][0]["ranks"]) == ranked
