"""How names and bodies are written on the wire."""

import json
import re
from collections.abc import Mapping
from datetime import datetime
from typing import Any


def escape(name: str) -> str:
    """Percent-encode a name as one segment of a path, or one token of a subject."""
    if not isinstance(name, str) or not name:
        raise ValueError(f"a bank or an id must be a string that is not empty, not {name!r}")
    return re.sub(rb"[^A-Za-z0-9_-]", lambda byte: b"%%%02X" % byte[0][0], name.encode()).decode()


def encode(body: Mapping[str, Any]) -> bytes:
    """Write a body as JSON, without the fields that are None."""
    stated = {name: value for name, value in body.items() if value is not None}
    # A lone surrogate has no UTF-8 form, and its backslash form is valid JSON.
    return json.dumps(stated, ensure_ascii=False, allow_nan=False, default=_plain).encode(errors="backslashreplace")


def _plain(value: object) -> object:
    if isinstance(value, datetime):
        return (value if value.tzinfo else value.astimezone()).isoformat()
    if isinstance(value, Mapping):
        return dict(value)
    raise TypeError(f"JSON has no form for a {type(value).__name__}")
