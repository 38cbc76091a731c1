"""The Successful Parsing Rate on plain JSON."""

import json
from functools import partial

import puma_fast as pf
from benches.case import Case, Peer

WORDS = ("the", "login", "page", "fails", "when", "a", "user", "retries", "with", "no", "token")


def replies(words, rng, rows):
    """Triage answers with a reason of so many words. One in fifty is cut off."""
    texts = []
    for row, reason in enumerate(rng.choice(WORDS, (rows, words)).tolist()):
        answer = {
            "priority": ("Blocker", "Major", "Minor")[row % 3],
            "points": row % 13,
            "confidence": round(rng.random(), 2),
            "reason": " ".join(reason),
        }
        texts.append(json.dumps(answer)[: -5 if row % 50 == 0 else None])
    return (texts,)


def nested_replies(rng, rows):
    """Plans of five steps, half of them indented. One in fifty is cut off."""
    texts = []
    for row, words in enumerate(rng.choice(WORDS, (rows, 5, 3)).tolist()):
        steps = [
            {"id": step, "tags": tags, "cost": {"hours": round(rng.random(), 2), "risky": False}}
            for step, tags in enumerate(words)
        ]
        text = json.dumps({"plan": {"steps": steps, "owner": None}}, indent=2 if row % 2 else None)
        texts.append(text[:-9] + "," if row % 50 == 0 else text)
    return (texts,)


def loads_loop(texts):
    parsed = 0
    for text in texts:
        try:
            json.loads(text)
        except ValueError:
            continue
        parsed += 1
    return parsed / len(texts)


def spr_case(name, inputs, rows):
    return Case(
        f"spr_{name}",
        f"SPR of {name} JSON",
        rows=rows,
        inputs=inputs,
        ours=lambda texts: pf.score("spr", texts),
        expected=lambda texts: sum(text.endswith("}") for text in texts) / len(texts),
        peers=(Peer("json.loads loop", loads_loop, must=1, numba_must=1),),
        unit="replies",
    )


CASES = [
    spr_case("short", partial(replies, 8), 100_000),
    spr_case("long", partial(replies, 100), 20_000),
    spr_case("nested", nested_replies, 20_000),
]
