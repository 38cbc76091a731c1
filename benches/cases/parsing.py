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


def loads_loop(texts):
    parsed = 0
    for text in texts:
        try:
            json.loads(text)
        except ValueError:
            continue
        parsed += 1
    return parsed / len(texts)


def spr_case(name, words, rows):
    return Case(
        f"spr_{name}",
        f"SPR, {name} JSON replies",
        rows=rows,
        inputs=partial(replies, words),
        ours=lambda texts: pf.score("spr", texts),
        expected=lambda texts: sum(text.endswith("}") for text in texts) / len(texts),
        peers=(Peer("json.loads loop", loads_loop, must=1),),
    )


CASES = [spr_case("short", 8, 100_000), spr_case("long", 100, 20_000)]
