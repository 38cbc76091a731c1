"""The carbon footprint of energy, and a data centre's overhead."""

from __future__ import annotations

import math
from typing import Any, overload

import numpy as np

from puma_fast._base import Floats
from puma_fast._inputs.arrays import as_numbers, check_indexes, check_lengths
from puma_fast._inputs.options import real_number
from puma_fast._messages import InputError
from puma_fast._types import (
    ColumnLike,
    FloatOrArray,
)

# Lignite, the dirtiest source, gives about 1.2 kg per kWh.
_MOST_INTENSITY = 2.0


# fmt: off
@overload
def co2eq(energy_kwh: float, intensity: float, *, pue: float = 1.0) -> float: ...
@overload
def co2eq(
    energy_kwh: float | ColumnLike, intensity: float | ColumnLike, *, pue: float | ColumnLike = 1.0,
) -> FloatOrArray: ...
# fmt: on
def co2eq(
    energy_kwh: float | ColumnLike, intensity: float | ColumnLike, *, pue: float | ColumnLike = 1.0
) -> float | Floats:
    """Compute the emissions of some energy: energy times carbon intensity times PUE.

    Each argument is a number, or a column with a value per run, which gives an array.

    Parameters
    ----------
    energy_kwh
        The energy used, in kWh: watts times seconds over 3,600,000.
    intensity
        The grid's carbon intensity, in kg CO2eq per kWh.
    pue
        The facility's overhead. Leave the default of 1 for CodeCarbon's energy, which includes it.

    Returns
    -------
    float or numpy.ndarray
        The emissions, in kg of CO2 equivalent.

    Examples
    --------
    >>> pf.co2eq(2.0, 0.25, pue=1.5)
    0.75
    """
    energy, grid, overhead = _amounts(energy_kwh=energy_kwh, intensity=intensity, pue=pue)
    if grid.max() > _MOST_INTENSITY:
        raise InputError(
            f"intensity has {grid.max():g} kg per kWh, more than any grid emits; "
            "if that is in grams, divide it by 1000."
        )
    if overhead.min() < 1:
        raise InputError(f"pue has {overhead.min():g}; it must be 1 (no overhead) or more.")
    return _plain(energy * grid * overhead)


# fmt: off
@overload
def pue(facility_energy: float, it_energy: float) -> float: ...
@overload
def pue(facility_energy: float | ColumnLike, it_energy: float | ColumnLike) -> FloatOrArray: ...
# fmt: on
def pue(facility_energy: float | ColumnLike, it_energy: float | ColumnLike) -> float | Floats:
    """Compute a data centre's power usage effectiveness.

    Each argument is a number, or a column with a value per run, which gives an array.

    Parameters
    ----------
    facility_energy
        What the whole facility used, in any unit of energy or of power.
    it_energy
        What its IT equipment used, in the same unit.

    Returns
    -------
    float or numpy.ndarray
        The first over the second. The ideal is 1.

    Examples
    --------
    >>> pf.pue(150, 100)
    1.5
    """
    total, it = np.broadcast_arrays(*_amounts(facility_energy=facility_energy, it_energy=it_energy))
    if (wrong := (it == 0) | (total < it)).any():
        row = wrong.argmax()
        raise InputError(
            f"facility_energy is {total.flat[row]:g} and it_energy is {it.flat[row]:g}"
            f"{f' at row {row}' * total.ndim}; the IT equipment must use some energy, and at most "
            "all of it. Check the order and the units."
        )
    return _plain(total / it)


def _amounts(**given: Any) -> list[Floats]:
    """Numbers or equally long columns, none negative."""
    check_indexes(given.items())
    amounts = {}
    for name, data in given.items():
        if data is None or np.isscalar(data):
            amounts[name] = np.array(real_number(data, name, 0, math.inf))
            continue
        amounts[name] = values = as_numbers(data, name)
        if values.min() < 0:
            row = values.argmin()
            raise InputError(f"{name} is {values[row]:g} at row {row}; it cannot be negative.")
    if columns := {name: values for name, values in amounts.items() if values.ndim}:
        check_lengths(columns)
    return list(amounts.values())


def _plain(values: Floats) -> float | Floats:
    return values if values.ndim else float(values)
