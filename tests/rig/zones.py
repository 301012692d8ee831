"""The command line reads zones from the pinned package. So do the tests of a module that imports this fixture."""

import zoneinfo

import pytest


@pytest.fixture(autouse=True, scope="module")
def pinned_zones():
    search_path = zoneinfo.TZPATH
    zoneinfo.reset_tzpath([])
    zoneinfo.ZoneInfo.clear_cache()
    yield
    zoneinfo.reset_tzpath(search_path)
    zoneinfo.ZoneInfo.clear_cache()
