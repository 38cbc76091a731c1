"""Every module here holds a list named CASES. A new file needs no registration."""

from importlib import import_module
from pkgutil import iter_modules

from benches.case import Case


def all_cases() -> list[Case]:
    modules = [import_module(f"{__name__}.{module.name}") for module in iter_modules(__path__)]
    cases = [case for module in modules for case in module.CASES]
    names = [case.name for case in cases]
    if repeated := {name for name in names if names.count(name) > 1}:
        raise ValueError(f"Case names must be unique; rename {sorted(repeated)}.")
    return cases
