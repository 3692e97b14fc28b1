"""Hears the requests that an application answers, and the mail and the requests that it sends."""

from __future__ import annotations

import functools
import sys
from typing import Any

from greenloop_probe.effects.record import RECORD, as_text, listen, step_of_the_test

_OF_TEST_CLIENTS = ("ASGI", "WSGI", "TestClient")  # Such a transport leads into the application.


def _note_a_request(framework: str, method: str, path: str) -> None:
    RECORD.note("request", f"{method} {path}", {"by": framework, "step": step_of_the_test()})


def _note_a_response(route: object, status: int, headers: Any, body: object) -> None:
    pairs = [(as_text(name).lower(), as_text(value)) for name, value in headers]
    RECORD.note("response", str(route), {"status": status, "headers": pairs, "body": as_text(body)})


def adapt_django(handlers: Any) -> None:
    def before(_: Any, request: Any) -> None:
        _note_a_request("django", request.method, request.path)

    def after(response: Any, _: Any, request: Any) -> None:
        cookies = (("set-cookie", each.OutputString()) for each in response.cookies.values())
        route = getattr(request.resolver_match, "route", "")
        body = "" if response.streaming else response.content
        _note_a_response(route, response.status_code, [*response.items(), *cookies], body)

    listen(handlers.BaseHandler, "get_response", after, before)
    listen(handlers.BaseHandler, "get_response_async", after, before)


def adapt_flask(app: Any) -> None:
    def before(*_: Any) -> None:
        request = sys.modules["flask"].request
        _note_a_request("flask", request.method, request.path)

    def after(response: Any, *_: Any, **__: Any) -> None:
        body = response.get_data() if response.is_sequence else ""  # A stream can be read once.
        route = sys.modules["flask"].request.url_rule or ""
        _note_a_response(route, response.status_code, response.headers.items(), body)

    listen(app.Flask, "full_dispatch_request", before=before)
    listen(app.Flask, "finalize_request", after)


def adapt_starlette(applications: Any) -> None:
    """FastAPI is built on it."""
    call = applications.Starlette.__call__

    @functools.wraps(call)
    async def listening(app: Any, scope: Any, receive: Any, send: Any) -> None:
        if scope["type"] != "http" or "app" in scope:  # Or else another application has mounted it.
            await call(app, scope, receive, send)
            return
        start: dict[str, Any] = {}
        body = bytearray()

        async def sending(message: Any) -> None:
            if message["type"] == "http.response.start":
                start.update(message)
            body.extend(message.get("body", b""))
            await send(message)

        RECORD.hear(_note_a_request, "starlette", scope["method"], scope["path"])
        try:
            await call(app, scope, receive, sending)
        finally:  # By now its background tasks have run.
            route, headers = getattr(scope.get("route"), "path", ""), start.get("headers", ())
            RECORD.hear(_note_a_response, route, start.get("status", 500), headers, body)

    applications.Starlette.__call__ = listening


def _note_mail(recipients: Any, subject: object, body: object) -> None:
    to = [recipients] if isinstance(recipients, str) else sorted(map(str, recipients))
    RECORD.note("mail", "", {"to": to, "subject": str(subject), "body": as_text(body)})


def adapt_djangos_mail(outbox: Any) -> None:
    def after(_: Any, __: Any, messages: Any) -> None:
        for each in messages:
            _note_mail(each.recipients(), each.subject, str(each.body))

    listen(outbox.EmailBackend, "send_messages", after)


def adapt_flasks_mail(flask_mail: Any) -> None:
    def before(connection: Any, message: Any, *_: Any) -> None:
        if not connection.host:  # Or else smtplib will tell of it.
            _note_mail(message.send_to, message.subject, message.body or message.html)

    listen(flask_mail.Connection, "send", before=before)


def adapt_smtplib(smtplib: Any) -> None:
    def before(_: Any, from_addr: str, to_addrs: Any, msg: Any, *__: Any, **___: Any) -> None:
        import email.policy

        message = email.message_from_string(as_text(msg), policy=email.policy.default)
        body = message.get_body(("plain", "html"))
        _note_mail(to_addrs, message["subject"] or "", body and body.get_content())

    listen(smtplib.SMTP, "sendmail", before=before)


def _note_outgoing(method: object, url: object, body: object) -> None:
    RECORD.note("outgoing", "", {"method": method, "url": str(url), "body": as_text(body)})


def adapt_requests(sessions: Any) -> None:
    def before(_: Any, request: Any, **__: Any) -> None:
        if "://testserver" not in request.url:
            _note_outgoing(request.method, request.url, request.body)

    listen(sessions.Session, "send", before=before)


def adapt_httpx(httpx: Any) -> None:
    def before(client: Any, request: Any, **_: Any) -> None:
        transport = type(client._transport).__name__
        if not any(word in transport for word in _OF_TEST_CLIENTS):
            _note_outgoing(request.method, request.url, getattr(request, "_content", ""))

    listen(httpx.Client, "send", before=before)
    listen(httpx.AsyncClient, "send", before=before)


def adapt_urllib(request: Any) -> None:
    def before(_: Any, sent: Any, data: object = None) -> None:
        _note_outgoing(sent.get_method(), sent.full_url, sent.data)

    listen(request.OpenerDirector, "_open", before=before)
