"""Where a call's data comes from: columns in memory, a tally, or Dask partitions."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from typing import Any

from puma_fast._inputs.arrays import is_partitioned
from puma_fast._messages import InputError, InputTypeError
from puma_fast._metrics.definition import Definition
from puma_fast._sources.data import Given, Sample, load
from puma_fast._sources.tally import Tally, split_systems


def gather(
    data: Sequence[Any],
    options: Mapping[str, Any],
    strata: Any = None,
    cluster: Any = None,
    *,
    compared: bool = False,
) -> Given:
    """The data of `score` or `bootstrap`, or if `compared` that of `compare`."""
    extras = {"sample_weight": options.get("sample_weight"), "strata": strata, "cluster": cluster}
    extras = {name: column for name, column in extras.items() if column is not None}
    if len(data) == 1 and isinstance(data[0], Tally):
        for name in extras:
            raise InputError(f"{name}= needs the rows, which a Tally does not keep; pass arrays.")
        systems, counts = data[0]._contents()
        if compared == (None in systems):
            raise InputError(
                "The tally holds one system; give update a dict of systems to compare them."
                if compared
                else "The tally holds a dict of systems; pass it to compare, whose .scores has "
                "each one's result."
            )
        return Given(systems, extras, counts)
    if compared and not (data and isinstance(data[-1], Mapping)):
        raise InputTypeError(
            "compare's last data argument must be a dict from each system's name to its columns, "
            'as in compare("mae", y_true, {"a": pred_a, "b": pred_b}).'
        )
    return Given(split_systems(data) if compared else {None: data}, extras)


def sample_of(definitions: list[Definition], given: Given, options: Mapping[str, Any]) -> Sample:
    """The data, ready for metrics of one family."""
    for columns in (*given.systems.values(), given.extras.values()):
        if any(map(is_partitioned, columns)):
            from puma_fast._sources.distributed import load_partitions

            return load_partitions(definitions, given, options)
    return load(definitions, given, options)
