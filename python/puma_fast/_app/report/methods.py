"""The methods paragraph: what it takes to get the same numbers again."""

from __future__ import annotations

from collections.abc import Iterator, Mapping

from puma_fast._app.report.analysis import Analysis
from puma_fast._app.report.plan import SCORED_TASK
from puma_fast._app.report.prose import failures, has_runs, level, listed, some
from puma_fast._app.study.loaded import Loaded
from puma_fast._base import VERSION
from puma_fast._messages import counted, show

IN_THE_METHODS = {"baseline"}
"""The library's notes that belong here, as they stand."""
_UNSEEN_ROW = (
    "The unseen-row bootstrap takes the percentiles of the resamples after stretching them for "
    "skewness and bias, scaling them as Student's t, and adding one unseen unit, which lowers the "
    "score in half of them and raises it in the others."
)
_RANKS = (
    "Systems were ranked by their scores, and equal scores share a rank. A rank's interval puts "
    "the system below all that are significantly better and above all that are significantly "
    "worse, by two-sided tests with Holm's correction over all pairs, so the intervals hold for "
    "all systems at once."
)
# In the order of sacrebleu's signatures.
_SIGNED = ("nrefs", "case", "eff", "tok", "smooth", "order", "nc", "nw", "space")


def methods(analysis: Analysis, loaded: Loaded, hashes: Mapping[str, str]) -> list[str]:
    """The sentences."""
    inputs = some([f"{name} (SHA-256 {digest[:16]})" for name, digest in hashes.items()], 3)
    return [
        f"We evaluated {counted(len(analysis.scores), 'system')} on "
        f"{counted(analysis.items, 'item')}, with {analysis.title()} as the primary metric.",
        *_scoring(analysis, loaded),
        *_text_settings(analysis),
        *_intervals(analysis, loaded),
        *_tests(analysis, loaded),
        f"The analysis used puma_fast {VERSION} with seed {loaded.request.seed} on {inputs}.",
    ]


def _scoring(analysis: Analysis, loaded: Loaded) -> Iterator[str]:
    request, study = loaded.request, loaded.study
    if analysis.task == "classification":
        ignored = "outer spaces" if request.case_sensitive else "letter case and outer spaces"
        yield (
            f"Labels were matched regardless of {ignored}. The classes are those of the true "
            "labels, and any other answer counted as wrong."
        )
    if study.options.get("pos_label") is not None and any(
        "pos_label" in study.options_for(metric) for metric in analysis.metrics
    ):
        yield f"The positive class was {show(study.options['pos_label'])}."
    if analysis.valid_only:
        yield f"{failures(analysis)}; valid-only scores leave them out."
    if analysis.task == SCORED_TASK and any(r["pred"].has_nulls() for r in study.answers.values()):
        yield "Samples with no score were left out."
    if study.has("task") and (tasks := study.items["task"].n_unique()) > 1:
        yield f"The items are of {tasks:,} tasks, and all {study.average} count equally."
    if request.weight is not None:
        yield (
            f"Every score weights the items by {request.weight}; counts of items, and the figures "
            "of single answers, do not."
        )
    for result in analysis.scores[analysis.best].values():
        yield from (note for note in result.notes if note.code in IN_THE_METHODS)
    if request.options:
        options = ", ".join(f"{name}={value}" for name, value in request.options.items())
        yield f"The metrics' options were {options}."


def _text_settings(analysis: Analysis) -> Iterator[str]:
    rouges: dict[str, list[str]] = {}
    for metric, result in analysis.scores[analysis.best].items():
        settings, name = result._settings or {}, analysis.title(metric)
        if "use_stemmer" in settings:
            stemming = "Porter stemming" if settings["use_stemmer"] else "no stemming"
            how = f"the {settings['tokenize']} tokenizer, lower case and {stemming}"
            rouges.setdefault(how, []).append(name)
        elif "nrefs" in settings:
            fields = "|".join(f"{key}:{settings[key]}" for key in _SIGNED if key in settings)
            tokens = f"the {settings['tok']} tokenizer and " if "tok" in settings else ""
            yield (
                f"{name} is that of the corpus, from 0 to 100, with {tokens}the signature "
                f"{fields}|version:puma_fast-{VERSION}."
            )
    for how, names in rouges.items():
        yield f"For {listed(names)} we took the mean of the items' F-scores, with {how}."


def _intervals(analysis: Analysis, loaded: Loaded) -> Iterator[str]:
    request = loaded.request
    unit = "items" if request.cluster is None else f"clusters of items ({request.cluster})"
    yield f"Intervals are at the {level(loaded)} level, with {unit} as the sampling unit."
    if has_runs(loaded):
        yield "An item was resampled together with all of its runs."
    users: dict[str, list[str]] = {}
    for system, by_metric in analysis.scores.items():
        users.setdefault(by_metric[analysis.metrics[0]]._method_in_words, []).append(system)
    how = [f"{method} ({some(own)})" if len(users) > 1 else method for method, own in users.items()]
    yield f"For {analysis.title()} we used {'; '.join(how)}."
    yield _UNSEEN_ROW
    yield f"Bootstrap intervals rest on {request.resamples:,} resamples."
    if not all(r.exact for by_metric in analysis.scores.values() for r in by_metric.values()):
        yield (
            "Resampling was approximate: only the most influential units were drawn one by one, "
            "and the total of the others was taken as Gaussian."
        )


def _tests(analysis: Analysis, loaded: Loaded) -> Iterator[str]:
    if not analysis.comparisons:
        return
    yield (
        f"Systems were compared on the same items by a two-sided {analysis.comparisons[0].test} "
        "test, whose p-value is the level at which the interval of the difference reaches zero."
    )
    if loaded.study.own_samples:
        yield "A pair with different samples was compared on what it shares, or else unpaired."
    if len(analysis.comparisons) > 1:
        yield f"Holm's method adjusted the {len(analysis.comparisons):,} p-values."
    if analysis.board:
        yield _RANKS
        if (against := loaded.request.against) is not None:
            yield (
                f"For the ranks, the pairs without {against} got a t test on the resamples' "
                "covariances."
            )
    if analysis.wilcoxon:
        yield "Wilcoxon's test is two-sided, drops equal pairs, and is exact up to 500 pairs."
    if any(len(effect.models) > 1 for effect in analysis.strategies):
        yield (
            "For an effect over several models, their answers were pooled, and each item was "
            "resampled with all of them; it speaks for these models, not for others."
        )
