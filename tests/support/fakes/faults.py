"""Faults for `Server.inject`. With `after_effect` the server does the work, and only its answer goes wrong.

A fault takes the request and the server's own handler. It returns a `Reply`, or None to drop the connection.
"""

from .server import Reply


def answer(reply, after_effect=False):
    def fault(request, handle):
        if after_effect:
            handle(request)
        return reply

    return fault


def status(code, message="Server Error", headers=None, after_effect=False):
    """The body fits both GitHub's and OpenAI's form."""
    body = {"message": message, "error": {"message": message, "type": "server_error", "code": None}}
    return answer(Reply(code, body, headers or {}), after_effect)


def rate_limit(code=429, seconds=1):
    text = "You have exceeded a secondary rate limit. Please wait a few minutes before you try again."
    body = {"message": text, "error": {"message": text, "type": "requests", "code": "rate_limit_exceeded"}}
    return answer(Reply(code, body, {"Retry-After": str(seconds)}))


def html(code=200, after_effect=False):
    page = b"<!DOCTYPE html><html><body><h1>Please sign in to the proxy</h1></body></html>"
    return answer(Reply(code, page, {"Content-Type": "text/html"}), after_effect)


def drop(after_effect=False):
    return answer(None, after_effect)


def hang(after_effect=False, seconds=None):
    """No answer until the server closes, or for `seconds`."""

    def fault(request, handle):
        drop(after_effect)(request, handle)
        request.closing.wait(seconds)

    return fault


def call(callback, after_effect=False):
    """Runs `callback(request)` while the client waits, then answers as usual."""

    def fault(request, handle):
        reply = handle(request) if after_effect else None
        callback(request)
        return reply or handle(request)

    return fault
