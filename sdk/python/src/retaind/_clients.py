"""The two clients. They differ only in how they wait."""

import functools
from collections.abc import AsyncIterator, Awaitable, Callable, Coroutine, Iterator
from typing import TYPE_CHECKING, Any, Concatenate, ParamSpec, Self, TypeVar, Unpack, cast

import httpx

from ._calls import Calls
from ._chat import ChatOptions, Exchange
from ._transport import Transport, finish
from ._types import Outcome

if TYPE_CHECKING:
    from nats.aio.client import Client as Connection

P = ParamSpec("P")
T = TypeVar("T")
Create = TypeVar("Create", bound=Callable[..., Any])
AsyncCreate = TypeVar("AsyncCreate", bound=Callable[..., Awaitable[Any]])


def _blocking(call: Callable[Concatenate[Calls, P], Coroutine[Any, Any, T]]) -> Callable[Concatenate["Client", P], T]:
    @functools.wraps(call)
    def method(self: "Client", /, *args: P.args, **kwargs: P.kwargs) -> T:
        return finish(call(self._calls, *args, **kwargs))

    return method


class Client:
    """A client that blocks. Threads may share one.

    url, token and tenant default to RETAIND_URL, RETAIND_API_TOKEN and RETAIND_TENANT. With the
    tenant "acme", the bank "ana" means "acme.ana". timeout is for each try, in seconds. An http
    client of your own stays yours to close.
    """

    def __init__(
        self,
        url: str | None = None,
        *,
        token: str | None = None,
        tenant: str | None = None,
        timeout: float = 30,
        retries: int = 3,
        http: httpx.Client | None = None,
    ) -> None:
        self._http, self._owns_http = http or httpx.Client(), http is None
        self._calls = Calls(Transport(self._http, url, token), tenant, timeout, retries)

    retain = _blocking(Calls.retain)
    retain_conversation = _blocking(Calls.retain_conversation)
    flush = _blocking(Calls.flush)
    wait = _blocking(Calls.wait)
    recall = _blocking(Calls.recall)
    context = _blocking(Calls.context)
    reflect = _blocking(Calls.reflect)
    forget_bank = _blocking(Calls.forget_bank)
    forget_document = _blocking(Calls.forget_document)
    forget_event = _blocking(Calls.forget_event)
    forget_fact = _blocking(Calls.forget_fact)
    forget_observation = _blocking(Calls.forget_observation)
    outcomes = _blocking(Calls.outcomes)
    create_key = _blocking(Calls.create_key)
    revoke_key = _blocking(Calls.revoke_key)

    def follow(self, bank: str | None = None, *, after: int | None = None) -> Iterator[Outcome]:
        """Yield outcomes as they come, for ever and through any outage. The arguments are those of outcomes."""
        while True:
            page = finish(self._calls._next_outcomes(bank, after))
            yield from page["items"]
            after = page["next"]

    def with_memory(self, bank: str, create: Create, **options: Unpack[ChatOptions]) -> Create:
        """Wrap a call such as OpenAI().chat.completions.create, so that it reads and adds to a bank.

        If retaind is down, the chat goes on without memory, and a warning is logged.
        """

        def chat(*args: Any, **request: Any) -> Any:
            exchange = Exchange(self._calls, bank, options, request)
            response = create(*args, **finish(exchange.with_context()))
            if isinstance(response, Coroutine):
                response.close()
                raise TypeError("this chat call is async, so it needs AsyncClient")
            return finish(exchange.answered(response))

        return cast(Create, chat)

    def close(self) -> None:
        if self._owns_http:
            self._http.close()

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *error: object) -> None:
        self.close()


class AsyncClient(Calls):
    """A client for asyncio, with the options and calls of Client.

    Given a nats connection, it publishes events on JetStream under subject_prefix, and so needs
    no worker to be up for that. The connection stays yours to close.
    """

    def __init__(
        self,
        url: str | None = None,
        *,
        token: str | None = None,
        tenant: str | None = None,
        timeout: float = 30,
        retries: int = 3,
        http: httpx.AsyncClient | None = None,
        nats: "Connection | None" = None,
        subject_prefix: str = "retain.",
    ) -> None:
        self._http, self._owns_http = http or httpx.AsyncClient(), http is None
        super().__init__(Transport(self._http, url, token), tenant, timeout, retries)
        if nats is not None:
            from ._nats import Publisher

            self._publish = Publisher(nats, subject_prefix, self._tenant)

    async def follow(self, bank: str | None = None, *, after: int | None = None) -> AsyncIterator[Outcome]:
        """Yield outcomes as they come, for ever and through any outage. The arguments are those of outcomes."""
        while True:
            page = await self._next_outcomes(bank, after)
            for outcome in page["items"]:
                yield outcome
            after = page["next"]

    def with_memory(self, bank: str, create: AsyncCreate, **options: Unpack[ChatOptions]) -> AsyncCreate:
        """Wrap a call such as AsyncOpenAI().chat.completions.create, as Client.with_memory does."""

        async def chat(*args: Any, **request: Any) -> Any:
            exchange = Exchange(self, bank, options, request)
            return await exchange.answered(await create(*args, **await exchange.with_context()))

        return cast(AsyncCreate, chat)

    async def close(self) -> None:
        if self._owns_http:
            await self._http.aclose()

    async def __aenter__(self) -> Self:
        return self

    async def __aexit__(self, *error: object) -> None:
        await self.close()
