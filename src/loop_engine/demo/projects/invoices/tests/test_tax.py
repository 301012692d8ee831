import unittest
from decimal import Decimal

from billing.tax import with_tax


class TaxTest(unittest.TestCase):
    def test_half_a_cent_rounds_up(self):
        self.assertEqual(with_tax(Decimal("0.50"), Decimal(19)), Decimal("0.60"))
