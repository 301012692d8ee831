import unittest

from report import export


class ExportTest(unittest.TestCase):
    def test_csv(self):
        self.assertEqual(export([["a", "b"], ["1", "2"]], "csv"), "a,b\n1,2")
