"""Sphinx's settings, and the parts of the manual that are built from the code."""

import inspect
import re
import sys
from pathlib import Path

import puma_fast as pf

sys.path.insert(0, str(Path(__file__).parents[1] / "tests"))
from public_api import returned_classes

project = html_title = "puma_fast"
release = pf.__version__
extensions = ["myst_parser", "sphinx.ext.autodoc", "sphinx.ext.napoleon"]
html_theme = "furo"
html_show_copyright = False
smartquotes = False
myst_heading_anchors = 4
toc_object_entries_show_parents = "hide"
# Docstrings mark code with single backticks, and say in words what each parameter takes.
default_role = "literal"
autodoc_typehints = "none"
autodoc_member_order = "bysource"
napoleon_use_param = napoleon_use_rtype = False
napoleon_use_ivar = True
add_module_names = False
maximum_signature_line_length = 90

VERBS = ["score", "bootstrap", "compare"]


def metrics_table():
    def row(metric):
        own = pf.describe(metric)
        better = {True: "Higher is better.", False: "Lower is better.", None: ""}
        data = " or ".join(f"`{', '.join(form)}`" for form in own.data)
        summary = re.sub(r"([*_<\[|])", r"\\\1", own.summary)
        formula = own.formula.replace("|", r"\|")
        about = f"{summary} {better[own.higher_is_better]}<br>`{formula}`"
        return f"| `{metric}`<br>{data} | {about} |"

    rows = map(row, pf.list_metrics())
    return "\n".join(["| Name and data | Meaning and formula |", "|---|---|", *rows])


def section(title, entries):
    """`entries` has each function or class under the name that it can be imported by."""
    lines = []
    for name, thing in entries.items():
        if not inspect.isclass(thing):
            lines += [f".. autofunction:: {name}", ""]
            continue
        made_by_users = thing in (pf.Metric, pf.Tally)
        lines += [f".. autoclass:: {name}{'' if made_by_users else '()'}", "   :members:"]
        lines += ["   :inherited-members: tuple, dict, Mapping, BaseException", ""]
    return "\n".join([f"## {title}", "", "```{eval-rst}", *lines, "```", ""])


def api():
    def of(module, names):
        return {f"{module.__name__}.{name}": getattr(module, name) for name in names}

    rest = of(pf, [n for n in pf.__all__ if n not in VERBS and callable(getattr(pf, n))])
    classes = {name: thing for name, thing in rest.items() if inspect.isclass(thing)}
    dropins = {name: thing for name, thing in rest.items() if "._dropins" in thing.__module__}
    others = {name: rest[name] for name in rest if name not in classes | dropins}
    unexported = [cls for cls in returned_classes() if cls not in classes.values()]
    sections = {
        "Scores, intervals and comparisons": of(pf, VERBS),
        "Other functions": others,
        "Classes": classes,
        "Readers, in pf.io": of(pf.io, pf.io.__all__),
        "Plots, in pf.plot": of(pf.plot, pf.plot.__all__),
        "Drop-ins for scikit-learn and scipy": dropins,
        "Other results": {f"{cls.__module__}.{cls.__name__}": cls for cls in unexported},
    }
    return "\n".join(section(title, entries) for title, entries in sections.items())


def fill_in(app, page, source):
    # The full tables lie outside the manual, so the site offers them as downloads.
    source[0] = source[0].replace("](../benches/", "](path:../benches/")
    for mark, build in {"<!-- metrics -->": metrics_table, "<!-- api -->": api}.items():
        if mark in source[0]:
            source[0] = source[0].replace(mark, build())


def setup(app):
    app.connect("source-read", fill_in)
