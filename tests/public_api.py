"""The public interface, one fact a line. `make api` writes it to public_api.txt."""

import argparse
import inspect
import re
import sys
from dataclasses import fields, is_dataclass
from pathlib import Path

from public_json import json_keys

import puma_fast as pf
from puma_fast._api.arguments import FOR_EVERY_METRIC
from puma_fast._app.flags import parser
from puma_fast._app.report.document import Report
from puma_fast._metrics import find
from puma_fast._results.several import ByMetric

LIST = Path(__file__).with_suffix(".txt")
PROTOCOLS = {
    *("__add__", "__float__", "__format__", "__getitem__", "__iter__", "__len__", "__radd__"),
    "_repr_html_",
}


def ours(thing):
    return (getattr(thing, "__module__", None) or "").startswith("puma_fast")


def parameters(name, function):
    yield f"{name}()"
    own = [p for p in inspect.signature(function).parameters.values() if p.name != "self"]
    own = [p for p in own if not p.name.startswith("_")]
    for place, parameter in enumerate(own):
        where = "keyword" if parameter.kind >= parameter.KEYWORD_ONLY else f"argument {place}"
        yield f"{name}() {where}: {parameter.replace(annotation=parameter.empty)}"


def classes_in(annotation, owner):
    """The package's classes that an annotation names: they reach the user, exported or not."""
    names = vars(sys.modules[owner.__module__])
    found = (names.get(word) for word in re.findall(r"\w+", str(annotation)))
    return [thing for thing in found if inspect.isclass(thing) and ours(thing)]


def members(cls):
    name = cls.__name__
    for place, field in enumerate(getattr(cls, "_fields", ())):
        yield f"{name}[{place}] is {field}"
    for field in fields(cls) if is_dataclass(cls) else ():
        if not field.name.startswith("_"):
            yield f"{name}.{field.name}"
            for inner in classes_in(field.type, cls):
                yield from members(inner)
    for base in filter(ours, cls.__mro__):
        for member in vars(base):
            value = getattr(cls, member, None)
            if member in PROTOCOLS:
                yield f"{name}.{member}"
            elif not member.startswith("_"):
                is_method = inspect.isroutine(value) and ours(value)
                label = f"{name}.{member}"
                yield from parameters(label, value) if is_method else [label]


def names():
    for prefix, module in {"pf": pf, "pf.io": pf.io, "pf.plot": pf.plot}.items():
        for name in module.__all__:
            thing, label = getattr(module, name), f"{prefix}.{name}"
            if not callable(thing) or (inspect.isclass(thing) and issubclass(thing, Warning)):
                yield label
                continue
            yield from parameters(label, thing)
            returned = classes_in(inspect.signature(thing).return_annotation, thing)
            for cls in [thing] if inspect.isclass(thing) else returned:
                yield from members(cls)
    # These are returned under annotations that cannot be followed at run time.
    for cls in (ByMetric, Report):
        yield from members(cls)


def returned_classes():
    """Those that public functions and classes hand out, for the manual's API page."""
    things = [getattr(module, name) for module in (pf, pf.io) for name in module.__all__]
    found = [ByMetric, Report]
    for thing in filter(inspect.isfunction, things):
        found += classes_in(inspect.signature(thing).return_annotation, thing)
    # The list grows while it is read.
    for cls in found:
        for field in fields(cls) if is_dataclass(cls) else ():
            if not field.name.startswith("_"):
                found += [inner for inner in classes_in(field.type, cls) if inner not in found]
    return sorted(set(found), key=lambda cls: cls.__name__)


def metrics():
    for option in FOR_EVERY_METRIC:
        yield f"metric * option: {option}"
    for name in pf.list_metrics():
        definition = find(re.sub(r"(?<=[@^])k$|N$", "3", name))
        family = definition.family
        for form in filter(None, (family, family.other_form)):
            yield f"metric {name} data: {', '.join(form.names)}"
        yield f"metric {name} higher is better: {definition.higher_is_better}"
        for option, default in definition.options.items():
            yield f"metric {name} option: {option}={default!r}"


def flags(command, name):
    yield name
    for action in command._actions:
        if isinstance(action, argparse._SubParsersAction):
            for word, own in action.choices.items():
                yield from flags(own, f"{name} {word}")
            continue
        traits = {
            "takes no value": action.nargs == 0,
            "repeats": isinstance(action, argparse._AppendAction) or action.nargs == "+",
            "required": action.required,
        }
        about = "".join(f", {trait}" for trait, holds in traits.items() if holds)
        for flag in action.option_strings or [action.metavar]:
            yield f"{name} {flag}{about}"
            yield from (f"{name} {flag} {choice}" for choice in action.choices or ())


def describe():
    found = {*names(), *metrics(), *flags(parser(), "puma-fast"), *json_keys()}
    # A flag that has become optional still serves the programs that had to give it.
    listed = LIST.read_text(encoding="utf-8").splitlines()
    return found | {line for line in listed if line.removesuffix(", required") in found}


if __name__ == "__main__":
    LIST.write_text("".join(f"{line}\n" for line in sorted(describe())), encoding="utf-8")
