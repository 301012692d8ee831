"""A request and its response."""

import json
from dataclasses import dataclass, field
from email.message import Message

from .identities import Token


@dataclass
class Request:
    method: str
    path: str
    query: dict
    headers: Message = field(repr=False)
    raw: bytes = field(repr=False)
    body: object = None  # the JSON, if any
    token: Token | None = field(default=None, repr=False)
    status: int | None = None  # stays None if the connection was dropped


@dataclass
class Response:
    status: int
    body: object = None  # bytes go as they are, anything else as JSON
    headers: dict = field(default_factory=dict)

    def encode(self):
        if self.body is None or isinstance(self.body, bytes):
            return self.body or b""
        return json.dumps(self.body).encode()
