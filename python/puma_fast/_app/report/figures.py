"""The report's figures, drawn without pyplot so that no window opens and no state is left."""

from __future__ import annotations

import io
from collections.abc import Callable, Iterator
from dataclasses import replace
from functools import partial
from typing import Any

import matplotlib
import polars as pl
from matplotlib.figure import Figure

from puma_fast import plot
from puma_fast._app.report import leaderboard
from puma_fast._app.report.analysis import Analysis
from puma_fast._app.report.classical import paired, unit_scores
from puma_fast._app.report.numbers import interval
from puma_fast._app.report.prose import level, top_scores, uneven_metrics
from puma_fast._app.report.render import Picture
from puma_fast._app.report.strategies import broadest
from puma_fast._app.study.labels import is_multilabel
from puma_fast._app.study.loaded import Loaded
from puma_fast._drawing import height_for
from puma_fast._messages import show
from puma_fast._results.comparison import Comparison
from puma_fast._results.curve import Curve
from puma_fast._results.markup import terminal_text

_STYLE: Any = {
    "font.family": "sans-serif",
    "font.size": 9,
    "pdf.fonttype": 42,
    # Text stays text, so that a browser finds a font for any script.
    "svg.fonttype": "none",
    "svg.hashsalt": "puma_fast",
    "text.usetex": False,
}
_MOST_SYSTEMS = 12
# Of a leaderboard, only the top gets figures of its own.
_LEADERS = 3
_MOST_CLASSES = 30
# With more, only each strategy's effect over all models is drawn.
_MOST_EFFECTS = 24
# More bands than this hide each other.
_MOST_BANDS = 3
_CURVES = {
    "roc": "ROC of {} against the rest",
    "pr": "Precision and recall of {}",
    "calibration": "Calibration of the scores, read as probabilities of {}",
}


class Figures:
    """One study's pictures, section by section."""

    def __init__(self, analysis: Analysis, loaded: Loaded) -> None:
        self.analysis, self.loaded = analysis, loaded
        self.metric = analysis.metrics[0]
        self.answers = {s: loaded.study.answers[s] for s in list(analysis.scores)[:_MOST_SYSTEMS]}
        self.singled_out = list(self.answers)[: _LEADERS if analysis.board else None]

    def _picture(
        self,
        name: str,
        caption: str,
        size: tuple[float, float],
        draw: Callable[..., Any],
        x: str = "",
    ) -> Picture:
        """`size` is that of the axes: the picture grows to hold labels of any length."""
        saved = []
        with matplotlib.rc_context(_STYLE):
            figure = Figure(figsize=size)
            ax = draw(ax=figure.add_axes((0, 0, 1, 1)))
            if x:
                ax.set_xlabel(terminal_text(x), parse_math=False)
            box = figure.get_tightbbox().padded(0.1)
            for ending, undated in (("svg", {"Date": None}), ("pdf", {"CreationDate": None})):
                stream = io.BytesIO()
                figure.savefig(stream, format=ending, bbox_inches=box, dpi=200, metadata=undated)
                saved.append(stream.getvalue())
        return Picture(name, caption, svg=saved[0], pdf=saved[1])

    def _forest(
        self, name: str, caption: str, results: dict[str, Any], x: str, **options: Any
    ) -> Picture:
        size = (3.2, max(height_for(results, 0.3), 0.9))
        return self._picture(name, caption, size, partial(plot.forest, results, **options), x)

    def leaderboard(self, board: Comparison) -> Picture:
        caption = leaderboard.caption(self.analysis, self.loaded)
        size, draw = (3.2, height_for(board.scores, 0.2)), partial(plot.leaderboard, board)
        return self._picture("leaderboard", caption, size, draw, self.analysis.title())

    def scores(self) -> Iterator[Picture]:
        analysis, name = self.analysis, self.analysis.title()
        if not analysis.board:
            systems = (analysis.scores | analysis.baselines).items()
            results = {system: own[self.metric] for system, own in systems if self.metric in own}
            uneven = uneven_metrics(analysis, [self.metric], self.loaded)
            caption = f"Each system's {name}, with its {level(self.loaded)} interval. {uneven}"
            yield self._forest("scores", caption.rstrip(), results, name)
        best = top_scores(analysis)[analysis.best]
        caption = (
            f"The resampled {name} of {analysis.best}. The lines mark the score and its "
            f"{level(self.loaded)} interval, {interval(best)}."
        )
        draw = partial(plot.bootstrap_distribution, best)
        yield self._picture("bootstrap", caption, (3.4, 1.5), draw, name)
        yield from filter(None, map(self._curves, _CURVES))

    @staticmethod
    def _among_all(shown: int, systems: int) -> str:
        return f" Only the best {shown} systems are shown." if shown < systems else ""

    def _curves(self, kind: str) -> Picture | None:
        curves: dict[str, Curve] = {}
        for system in self.answers:
            if (curve := self.analysis.curves.get(system, {}).get(kind)) is None:
                continue
            if len(curves) >= _MOST_BANDS:
                curve = replace(curve, low=curve.y, high=curve.y)
            area = self.analysis.scores[system].get("roc_auc") if kind == "roc" else None
            curves[f"{system} (AUC {area.estimate:.3f})" if area else system] = curve
        if not curves:
            return None
        shown = self._among_all(len(curves), len(self.analysis.curves))
        # These curves are jagged, and several would be a tangle.
        if kind == "calibration" and len(curves) > _MOST_BANDS:
            curves, shown = dict([next(iter(curves.items()))]), " Only the best system is shown."
        tabled = "roc_auc_ovr" in self.analysis.metrics
        positive = show(self.loaded.study.options.get("pos_label"))
        what = _CURVES[kind].format("the likeliest class" if tabled else positive)
        whose = f" for the first {_MOST_BANDS} systems" if len(curves) > _MOST_BANDS else ""
        caption = f"{what}, with {level(self.loaded)} pointwise bands{whose}.{shown}"
        return self._picture(kind, caption, (3, 3), partial(plot.curve, curves))

    def strategies(self) -> Iterator[Picture]:
        effects, name = self.analysis.strategies, self.analysis.title()
        if len(effects) > _MOST_EFFECTS:
            effects = broadest(effects)
        changes = {
            f"{one.strategy}, {one.models[0] if len(one.models) == 1 else 'pooled'}": one.change
            for one in effects
        }
        change = f"change in {name}"
        caption = f"The {change} from {effects[0].reference}, with {level(self.loaded)} intervals."
        yield self._forest("effects", caption, changes, change, reference=0)

    def differences(self) -> Iterator[Picture]:
        analysis = self.analysis
        if analysis.comparisons and not analysis.board:
            pairs = {f"{d.first} − {d.second}": d for d in analysis.comparisons}
            gap = f"difference in {analysis.title()}"
            caption = f"The {gap} of each pair, with its {level(self.loaded)} interval."
            yield self._forest("differences", caption, pairs, gap, reference=0)

    def qq(self) -> Iterator[Picture]:
        if (found := self.analysis.normality) and found["shapiro"]["pvalue"] is not None:
            pair = found["systems"]
            first, second = paired(unit_scores(self.loaded.study, self.analysis.task, pair), pair)
            caption = (
                f"The gaps in absolute error between {' and '.join(pair)}, against the normal "
                "distribution. Normal gaps would follow the dashed line."
            )
            picture = self._picture("qq", caption, (2.8, 2.4), partial(plot.qq, first - second))
            yield replace(picture, shows=["normality"])

    def breakdowns(self) -> Iterator[Picture]:
        for place, system in enumerate(self.singled_out, 1):
            rows = self.answers[system]
            caption = f"{system}, all runs." if system in self.analysis.runs else f"{system}."
            if self.analysis.task == "estimation":
                draw = partial(plot.predicted_vs_actual, rows["truth"], rows["pred"])
                caption = f"Predicted against actual for {caption}"
                yield self._picture(f"predicted-{place}", caption, (2.4, 2.4), draw)
            elif not self.analysis.classes or is_multilabel(rows["truth"]):
                return
            elif (size := rows["truth"].n_unique()) <= _MOST_CLASSES:
                draw = partial(plot.confusion_matrix, rows["truth"], rows["pred"])
                shape = (0.45 * max(size + 1, 4), 0.4 * size)
                yield self._picture(
                    f"confusion-{place}", f"The confusion matrix of {caption}", shape, draw
                )

    def operations(self) -> Iterator[Picture]:
        times: dict[str, pl.Series] = {
            system: rows["latency"].drop_nulls()
            for system, rows in self.answers.items()
            if "latency" in rows and rows["latency"].count()
        }
        if times:
            caption = "The share of calls that finished within each time."
            caption += self._among_all(len(self.answers), len(self.analysis.scores))
            yield self._picture("latency", caption, (4.6, 2.4), partial(plot.latency, times))
