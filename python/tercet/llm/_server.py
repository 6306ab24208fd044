"""OpenAI's endpoints, on Starlette. One thread steps the engine, and the rest only wait for it."""

import asyncio
import contextlib
import hmac
import ipaddress
import json
import threading
import time
from collections.abc import AsyncIterator, Callable
from typing import Any, TypeVar

from pydantic import ValidationError
from starlette.applications import Starlette
from starlette.concurrency import run_in_threadpool
from starlette.exceptions import HTTPException
from starlette.requests import ClientDisconnect
from starlette.requests import Request as Http
from starlette.responses import JSONResponse, Response, StreamingResponse
from starlette.routing import Route

from tercet._native import Error
from tercet.llm._language_model import LanguageModel
from tercet.llm._protocol import Body, ChatBody, CompletionBody, Reply
from tercet.llm._requests import Request

MOST_BYTES = 4 << 20
# OpenAI's default, for completions alone.
USUAL_TOKENS = 16
Parsed = TypeVar("Parsed", bound=Body)


def is_loopback(host: str) -> bool:
    try:
        return host == "localhost" or ipaddress.ip_address(host).is_loopback
    except ValueError:
        return False


def describe_error(message: str, status: int) -> dict[str, Any]:
    kind = "invalid_request_error" if status < 500 else "server_error"
    return {"error": {"message": message, "type": kind, "param": None, "code": None}}


async def report(_: Http, error: Any) -> Response:
    return JSONResponse(
        describe_error(error.detail, error.status_code), error.status_code, error.headers
    )


async def read_body(http: Http, kind: type[Parsed]) -> Parsed:
    # A web page can send other types to any address without being asked.
    if http.headers.get("content-type", "").partition(";")[0].strip().lower() != "application/json":
        raise HTTPException(415, "the body's Content-Type must be application/json")
    body = bytearray()
    try:
        async for part in http.stream():
            body += part
            if len(body) > MOST_BYTES:
                raise HTTPException(413, f"the body is larger than {MOST_BYTES} bytes")
        return await run_in_threadpool(kind.model_validate_json, body)
    except ClientDisconnect:
        raise HTTPException(400, "the body is not whole") from None
    except ValidationError as invalid:
        first = invalid.errors()[0]
        place = ".".join(map(str, first["loc"])) or "the body"
        raise HTTPException(400, f"{place}: {first['msg']}") from None


def make_event(data: dict[str, Any]) -> str:
    return f"data: {json.dumps(data)}\n\n"


async def stream_events(reply: Reply, changed: asyncio.Event, body: Body) -> AsyncIterator[str]:
    shown = dict.fromkeys(range(len(reply.requests)), 0)
    while shown:
        await changed.wait()
        changed.clear()
        for index, count in list(shown.items()):
            request = reply.requests[index]
            # A request has its last piece before it has a reason.
            reason, pieces = request.reason, request.get_pieces(count)
            if request.failure:
                yield make_event(describe_error(str(request.failure), 500))
                return
            if pieces or reason:
                choice = reply.make_choice(
                    index, "".join(pieces), reason, "delta", is_first=not count
                )
                yield make_event(reply.make_chunk([choice]))
            shown[index] += len(pieces)
            if reason:
                del shown[index]
    if body.stream_options and body.stream_options.include_usage:
        yield make_event(reply.make_chunk([]) | {"usage": reply.get_usage()})
    yield "data: [DONE]\n\n"


class Server:
    def __init__(self, llm: LanguageModel, name: str, key: str | None, most_requests: int) -> None:
        self.llm, self.name, self.key, self.most_requests = llm, name, key, most_requests
        self.created, self.has_work, self.is_ending = int(time.time()), threading.Event(), False
        # The event loop holds tasks only weakly.
        self.watchers: set[asyncio.Task[None]] = set()
        routes = [
            Route("/v1/models", self.list_models),
            Route("/v1/models/{name:path}", self.get_model),
            Route("/v1/completions", self.complete, methods=["POST"]),
            Route("/v1/chat/completions", self.chat, methods=["POST"]),
        ]
        self.app = Starlette(
            routes=routes, exception_handlers={HTTPException: report}, lifespan=self.live
        )

    @contextlib.asynccontextmanager
    async def live(self, _: Starlette) -> AsyncIterator[None]:
        (worker := threading.Thread(target=self.work, daemon=True)).start()
        yield
        self.is_ending = True
        self.has_work.set()
        await run_in_threadpool(worker.join)

    def work(self) -> None:
        while not self.is_ending:
            self.has_work.wait()
            self.has_work.clear()
            while self.llm._engine.count_requests() and not self.is_ending:
                self.llm._engine.step()

    def authorize(self, http: Http) -> None:
        if self.key:
            scheme, _, given = http.headers.get("authorization", "").partition(" ")
            if scheme.lower() != "bearer" or not hmac.compare_digest(
                given.encode("latin-1"), self.key.encode()
            ):
                raise HTTPException(401, "the API key is missing or wrong")
        # A web page can have its own name lead to the loopback address.
        elif not is_loopback(http.url.hostname or ""):
            raise HTTPException(403, "without an API key, the Host must be a loopback address")

    def describe_model(self) -> dict[str, Any]:
        return {"id": self.name, "object": "model", "created": self.created, "owned_by": "tercet"}

    async def list_models(self, http: Http) -> Response:
        self.authorize(http)
        return JSONResponse({"object": "list", "data": [self.describe_model()]})

    async def get_model(self, http: Http) -> Response:
        self.authorize(http)
        if http.path_params["name"] != self.name:
            raise HTTPException(404, f"the only model is {self.name}")
        return JSONResponse(self.describe_model())

    async def complete(self, http: Http) -> Response:
        self.authorize(http)
        body = await read_body(http, CompletionBody)
        if len(prompts := body.list_prompts()) > self.most_requests:
            raise HTTPException(400, f"a body may have at most {self.most_requests} prompts")
        return await self.answer(http, body, lambda: prompts, body.max_tokens or USUAL_TOKENS)

    async def chat(self, http: Http) -> Response:
        self.authorize(http)
        body = await read_body(http, ChatBody)
        messages, most = [each.to_plain() for each in body.messages], body.max_completion_tokens
        return await self.answer(
            http, body, lambda: [self.llm.encode_chat(messages)], most or body.max_tokens
        )

    async def answer(
        self, http: Http, body: Body, get_prompts: Callable[[], list[Any]], most: int | None
    ) -> Response:
        def make_requests() -> list[Request]:
            return [self.llm._make_request(each, body.get_options(most)) for each in get_prompts()]

        try:
            requests = await run_in_threadpool(make_requests)
        except Error as error:
            raise HTTPException(400, str(error)) from None
        changed = self.start(http, requests)
        reply = Reply(self.name, requests, is_chat=isinstance(body, ChatBody))
        if body.stream:
            return StreamingResponse(
                stream_events(reply, changed, body), media_type="text/event-stream"
            )
        while not all(request.reason for request in requests):
            await changed.wait()
            changed.clear()
        for request in requests:
            if request.failure:
                raise HTTPException(500, str(request.failure))
        return JSONResponse(reply.make_whole())

    def start(self, http: Http, requests: list[Request]) -> asyncio.Event:
        """Gives an event that is set whenever one of them changes."""
        if self.llm._engine.count_requests() + len(requests) > self.most_requests:
            raise HTTPException(
                429, f"the queue of {self.most_requests} requests is full", {"Retry-After": "1"}
            )
        loop, changed = asyncio.get_running_loop(), asyncio.Event()
        for request in requests:
            request.on_change = lambda: loop.call_soon_threadsafe(changed.set)
            self.llm._engine.submit(request)
        self.has_work.set()

        async def cancel_when_the_client_leaves() -> None:
            while (await http.receive())["type"] != "http.disconnect":
                pass
            for request in requests:
                request.is_cancelled = True

        self.watchers.add(watcher := asyncio.create_task(cancel_when_the_client_leaves()))
        watcher.add_done_callback(self.watchers.discard)
        return changed
