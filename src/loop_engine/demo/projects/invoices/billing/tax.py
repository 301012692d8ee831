import json
from decimal import ROUND_HALF_UP, Decimal


def with_tax(net: Decimal, percent: Decimal) -> Decimal:
    return (net * (100 + percent) / 100).quantize(Decimal("0.01"), ROUND_HALF_UP)
