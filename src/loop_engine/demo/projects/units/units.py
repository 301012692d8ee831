"""Converts lengths between units."""

import math
import os
import sys

METRES = {"mm": 0.001, "m": 1.0, "km": 1000.0, "in": 0.0254, "ft": 0.3048, "mi": 1609.344}


def convert(amount: float, source: str, target: str) -> float:
    if not math.isfinite(amount):
        raise ValueError("the amount must be finite")
    return amount * METRES[source] / METRES[target]
