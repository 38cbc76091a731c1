"""Each class's probability, from the log-probabilities of a reply's tokens."""

from __future__ import annotations

import json
import math
import re
from bisect import bisect_right
from collections.abc import Sequence
from itertools import accumulate
from typing import Any

Chances = dict[str, float]
"""By class. They add up to 1."""

_THINKING = re.compile(r"\A.*</think(?:ing)?>", re.I | re.S)
_LEADING_MARKS = re.compile(r"\A[\s*_`\"'(\[{:]+")


def class_chances(stored: str | None, answer: str | None, classes: Sequence[str]) -> Chances | None:
    """At the token where the answer starts, the share of each class among the candidates.

    None if the text is no list of tokens, or does not show what else the model might have said.
    """
    if stored is None or answer is None:
        return None
    try:
        token = _start_of(answer, json.loads(stored))
        if token is None or not token["top_logprobs"]:
            return None
        # Some servers list the chosen token among its alternatives, and some do not.
        candidates = {
            one["token"]: float(one["logprob"]) for one in (*token["top_logprobs"], token)
        }
        if _class_begun(token["token"], classes) is None:
            return None
        chances = dict.fromkeys(classes, 0.0)
        for text, logprob in candidates.items():
            if (label := _class_begun(text, classes)) is not None:
                chances[label] += math.exp(logprob)
    except (ValueError, TypeError, KeyError, OverflowError, RecursionError):
        return None
    total = sum(chances.values())
    return {label: p / total for label, p in chances.items()} if 0 < total < math.inf else None


def _start_of(answer: str, tokens: list[dict[str, Any]]) -> dict[str, Any] | None:
    """PUMA takes the first mention after any reasoning block, so that is where it was chosen."""
    texts = [token["token"] for token in tokens]
    reply = "".join(texts)
    thinking = _THINKING.match(reply)
    # The label "A" must not be found in "a bug".
    flags = re.I if len(answer) > 1 or reply.strip().lower() == answer.lower() else 0
    mention = re.compile(rf"(?<![^\W_]){re.escape(answer)}(?![^\W_])", flags)
    if (found := mention.search(reply, thinking.end() if thinking else 0)) is None:
        # Only the reply's first token may have been kept.
        begun = len(tokens) == 1 and _class_begun(reply, [answer])
        return tokens[0] if begun else None
    return tokens[bisect_right(list(accumulate(map(len, texts))), found.start())]


def _class_begun(token: str, classes: Sequence[str]) -> str | None:
    """The one class that a token spells, or starts to: "Crit" is Critical, and "M" is unclear."""
    text = _LEADING_MARKS.sub("", token).rstrip(" \n*_`\"'.,)]}").casefold()
    whole = [label for label in classes if label.casefold() == text]
    begun = whole or [label for label in classes if text and label.casefold().startswith(text)]
    return begun[0] if len(begun) == 1 else None
