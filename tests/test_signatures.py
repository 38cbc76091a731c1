"""Every public name has a whole NumPy-style docstring, and overloads that match its signature."""

import inspect
import re
import typing
from dataclasses import fields, is_dataclass

from public_api import classes_in, ours

import puma_fast as pf
from puma_fast._api.arguments import FOR_EVERY_METRIC
from puma_fast._app.report.document import Report
from puma_fast._metrics import find
from puma_fast._sources.evals import SystemEvals
from puma_fast._types import PerLabelMetric, ScalarMetric

BUILT_BY_USERS = (pf.Metric, pf.Tally)


def public():
    """The exported functions and classes, the classes that those give, and their methods."""
    exported = [getattr(module, name) for module in (pf, pf.io, pf.plot) for name in module.__all__]
    found = [thing for thing in exported if callable(thing)] + [Report, SystemEvals]
    for thing in found:
        if inspect.isclass(thing):
            more = [method for _, method in members(thing, inspect.isroutine) if ours(method)]
            annotations = [field.type for field in public_fields(thing)]
        else:
            more, annotations = [], [inspect.signature(thing).return_annotation]
        more += [cls for annotation in annotations for cls in classes_in(annotation, thing)]
        found += [one for one in more if one not in found]
    return found


def members(cls, kind):
    return [(name, one) for name, one in inspect.getmembers(cls, kind) if not name.startswith("_")]


def public_fields(cls):
    return [f for f in fields(cls) if not f.name.startswith("_")] if is_dataclass(cls) else []


def parameters(thing):
    return {name: p for name, p in inspect.signature(thing).parameters.items() if name != "self"}


def sections(thing):
    parts = re.split(r"(?m)^(\w+)\n-{3,}\n", inspect.cleandoc(thing.__doc__ or ""))
    return dict(zip(["Summary", *parts[1::2]], parts[::2], strict=True))


def explained(section):
    """The names in a section that have some text under them."""
    heads = re.findall(r"(?m)^([*\w][^:\n]*).*\n    \S", section)
    return sorted(name.strip(" *") for head in heads for name in head.split(","))


def faults(thing):
    found = sections(thing)
    if not found["Summary"].partition("\n")[0].endswith("."):
        yield "a first line that is a sentence"
    if re.search(r"Args:|:\w+:`|``|doctest: \+SKIP", "".join(found.values())):
        yield "plain NumPy style, with examples that run"
    if inspect.isclass(thing) and thing not in BUILT_BY_USERS:
        names = [field.name for field in public_fields(thing)] or getattr(thing, "_fields", ())
        listed = explained(found.get("Attributes", ""))
        yield from (f"the attribute {name}" for name in names if name not in listed)
        properties = members(thing, lambda member: isinstance(member, property))
        yield from (f"a docstring on {name}" for name, one in properties if not one.__doc__)
        return
    if explained(found.get("Parameters", "")) != sorted(parameters(thing)):
        yield "each parameter once, and no others"
    # The API reference shows the first name's type and default for all that share an entry.
    for names in re.findall(r"(?m)^\w+(?:, \w+)+$", found.get("Parameters", "")):
        shared = [p for name, p in parameters(thing).items() if name in names.split(", ")]
        if len({(p.annotation, p.default) for p in shared}) > 1:
            yield f"separate entries for {names}"
    returns = not inspect.isclass(thing) and inspect.signature(thing).return_annotation != "None"
    if returns and not explained(found.get("Returns", "")):
        yield "what it returns"
    if ">>> " not in found.get("Examples", ""):
        yield "an example"


def test_every_public_name_is_documented():
    things = public()
    assert {pf.bootstrap, pf.Difference.verdict, type(pf.rouge(["a"], ["a"])["rouge1"])} < {*things}
    needs = [f"{thing.__qualname__} needs {fault}" for thing in things for fault in faults(thing)]
    assert not needs, "\n".join(needs)


def test_overloads_have_their_functions_parameters_and_defaults():
    functions = filter(inspect.isfunction, public())
    pairs = [(function, one) for function in functions for one in typing.get_overloads(function)]
    assert pf.bootstrap in dict(pairs)
    for function, overload in pairs:
        real, own = parameters(function), parameters(overload)
        assert [name for name in own if name in real] == list(real), function
        assert own.keys() - real.keys() <= FOR_EVERY_METRIC, function
        for name, parameter in real.items():
            assert own[name].kind == parameter.kind, (function, name)
            assert own[name].default in (parameter.default, parameter.empty), (function, name)


def test_a_score_is_typed_as_an_array_only_if_it_is_one():
    assert not any(find(name).per_label for name in typing.get_args(ScalarMetric))
    assert all(find(name).per_label for name in typing.get_args(PerLabelMetric))
