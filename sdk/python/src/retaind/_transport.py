"""Requests, and when to repeat them.

Every call is written once, as a coroutine on a Transport. With a blocking HTTP client the
transport never suspends, so finish can run such a coroutine with no event loop.
"""

import asyncio
import os
import random
import time
from collections.abc import Awaitable, Callable, Coroutine, Mapping
from itertools import count
from typing import Any, TypeVar, cast

import httpx

from ._encoding import encode
from ._errors import RetaindError

T = TypeVar("T")


def finish(call: Coroutine[Any, Any, T]) -> T:
    try:
        call.send(None)
    except StopIteration as done:
        return cast(T, done.value)
    raise RuntimeError("a blocking call was suspended")


def backoff(attempt: int, first: float, longest: float) -> float:
    return min(first * 2.0 ** min(attempt, 16), longest) * random.uniform(0.5, 1)


class Transport:
    def __init__(self, http: httpx.Client | httpx.AsyncClient, url: str | None, token: str | None) -> None:
        self.http = http
        self.url = (url or os.getenv("RETAIND_URL") or "http://127.0.0.1:8377").rstrip("/")
        if not self.url.startswith(("http://", "https://")) or not httpx.URL(self.url).host:
            raise ValueError("the URL must look like http://127.0.0.1:8377")
        token = (os.getenv("RETAIND_API_TOKEN", "") if token is None else token).strip()
        if not (token.isascii() and token.isprintable()):
            raise ValueError("the token must be one line of ASCII")  # httpx's own error would quote it.
        self.headers = {"Content-Type": "application/json"} | ({"Authorization": f"Bearer {token}"} if token else {})

    async def sleep(self, seconds: float) -> None:
        if isinstance(self.http, httpx.Client):
            time.sleep(seconds)  # noqa: ASYNC251
        else:
            await asyncio.sleep(seconds)

    async def send(self, method: str, path: str, body: Mapping[str, Any] | None, timeout: float) -> Any:
        """Make one request, and return the JSON of its answer."""
        content = None if body is None else encode(body)
        request = self.http.build_request(
            method, self.url + path, content=content, headers=self.headers, timeout=timeout
        )
        try:
            sent = self.http.send(request, follow_redirects=False)
            response = sent if isinstance(sent, httpx.Response) else await sent
        except httpx.RequestError as error:
            host = request.url.netloc.decode()
            raise RetaindError("unavailable", f"no answer from retaind at {host}: {error!r}") from error
        return _read(response)

    async def retry(self, call: Callable[[], Awaitable[T]], retries: float) -> T:
        """Make a call, and repeat it after each transient failure, up to retries times."""
        for attempt in count():
            try:
                return await call()
            except RetaindError as error:
                if not error.transient or attempt >= retries:
                    raise
                await self.sleep(max(backoff(attempt, 0.5, 10), min(error.retry_after, 30)))
        raise AssertionError("unreachable")


def _read(response: httpx.Response) -> Any:
    status = response.status_code
    if status == 204:
        return None
    after = response.headers.get("Retry-After", "")
    try:
        answer = response.json()
        if response.is_success and isinstance(answer, dict):
            return answer
        code, message = answer["error"]["code"], answer["error"]["message"]
    except (ValueError, KeyError, TypeError):
        code, message = "bad_answer", f"the answer, with status {status}, is not retaind's: check the URL and any proxy"
    raise RetaindError(code, message, status, int(after) if after.isdecimal() else 0)
