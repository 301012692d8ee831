"""The REST API. Importing a module registers its routes; `checks` must precede `repos`, whose paths are wider."""

from . import accounts, actions, checks, issues, pulls, releases, repos  # noqa: F401
from .routing import operations, serve

__all__ = ["operations", "serve"]
