import unittest

from units import convert


class ConvertTest(unittest.TestCase):
    def test_a_mile_is_5280_feet(self):
        self.assertAlmostEqual(convert(1, "mi", "ft"), 5280)

    def test_feet_may_be_spelt_out(self):
        self.assertAlmostEqual(convert(1, "Feet", "in"), 12)

    def test_infinity_is_refused(self):
        with self.assertRaises(ValueError):
            convert(float("inf"), "m", "km")
