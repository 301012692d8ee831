"""Converts lengths between units."""

import math
import os
import sys

METRES = {"mm": 0.001, "m": 1.0, "km": 1000.0, "in": 0.0254, "ft": 0.3048, "mi": 1609.344}


def convert(amount: float, source: str, target: str) -> float:
    if not math.isfinite(amount):
        raise ValueError("the amount must be finite")
    return amount * metres_in(source) / metres_in(target)


def metres_in(unit: str) -> float:
    # The bug that turns this project red: `is` compares objects, not text.
    return METRES["ft"] if unit.lower() is "feet" else METRES[unit.lower()]
