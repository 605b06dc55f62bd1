"""ASGI middleware that admits only the user who started `phon serve`."""

from hmac import compare_digest

from starlette.datastructures import Headers, MutableHeaders
from starlette.responses import PlainTextResponse
from starlette.types import ASGIApp, Message, Receive, Scope, Send

from phonlang.tables.files import MAX_FILE_SIZE

# In bytes. The readers reject a larger file.
MAX_UPLOAD_SIZE = MAX_FILE_SIZE
# The allowance for the boundaries and headers of a multipart body, in bytes.
_MULTIPART_OVERHEAD = 1 << 16
_FORBIDDEN_TEXT = "Access denied. Open the URL that `phon serve` printed.\n"
_TOO_LARGE_TEXT = f"The upload exceeds the limit of {MAX_UPLOAD_SIZE // 10**6} MB.\n"
# NiceGUI's page has inline scripts and styles, and Vue compiles templates with `eval`.
_CONTENT_SECURITY_POLICY = (
    "default-src 'none'; script-src 'self' 'unsafe-inline' 'unsafe-eval'; "
    "script-src-attr 'none'; style-src 'self' 'unsafe-inline'; img-src 'self' data: blob:; "
    "font-src 'self'; connect-src 'self'; base-uri 'none'; form-action 'none'; "
    "frame-ancestors 'none'"
)
_RESPONSE_HEADERS = {
    "Content-Security-Policy": _CONTENT_SECURITY_POLICY,
    "Cross-Origin-Opener-Policy": "same-origin",
    "Cross-Origin-Resource-Policy": "same-origin",
    "Referrer-Policy": "no-referrer",
    "X-Content-Type-Options": "nosniff",
    "X-Frame-Options": "DENY",
}


class AccessGuard:
    """Passes a request to `app` only if its path starts with `/TOKEN` and it is from this site.

    The path is passed on unchanged, so `app` must serve the site at `/TOKEN/`.
    """

    def __init__(
        self,
        app: ASGIApp,
        token: str,
        port: int,
        max_body_size: int = MAX_UPLOAD_SIZE + _MULTIPART_OVERHEAD,
    ) -> None:
        self._app = app
        self._token = token.encode()
        self._max_body_size = max_body_size
        # A browser omits the default port from `Host` and `Origin`.
        port_suffix = "" if port == 80 else f":{port}"
        self._hosts = {f"127.0.0.1{port_suffix}", f"localhost{port_suffix}"}

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        if scope["type"] == "lifespan":
            await self._app(scope, receive, send)
        elif scope["type"] == "http":
            await self._handle_request(scope, receive, send)
        elif self._is_authorized(scope):
            await self._app(scope, receive, send)
        else:
            # The server answers a close before the WebSocket handshake with status 403.
            await send({"type": "websocket.close", "code": 1008})

    def _is_authorized(self, scope: Scope) -> bool:
        headers = Headers(scope=scope)
        hosts = [host.lower() for host in headers.getlist("host")]
        first_segment = scope["path"].removeprefix("/").partition("/")[0]
        return (
            compare_digest(first_segment.encode("utf-8", "replace"), self._token)
            and len(hosts) == 1
            and hosts[0] in self._hosts
            and all(origin == f"http://{hosts[0]}" for origin in headers.getlist("origin"))
        )

    async def _handle_request(self, scope: Scope, receive: Receive, send: Send) -> None:
        received_size = 0
        has_response_started = False

        async def send_with_headers(message: Message) -> None:
            nonlocal has_response_started
            if message["type"] == "http.response.start":
                has_response_started = True
                message.setdefault("headers", [])
                MutableHeaders(scope=message).update(_RESPONSE_HEADERS)
            await send(message)

        async def reject_request(status: int, text: str) -> None:
            await PlainTextResponse(text, status)(scope, receive, send_with_headers)

        async def receive_within_limit() -> Message:
            nonlocal received_size
            message = await receive()
            received_size += len(message.get("body", b""))
            return {"type": "http.disconnect"} if received_size > self._max_body_size else message

        async def send_within_limit(message: Message) -> None:
            if received_size <= self._max_body_size:
                await send_with_headers(message)

        if not self._is_authorized(scope):
            await reject_request(403, _FORBIDDEN_TEXT)
            return
        declared_size = Headers(scope=scope).get("content-length", "")
        if declared_size.isdecimal() and int(declared_size) > self._max_body_size:
            await reject_request(413, _TOO_LARGE_TEXT)
            return
        try:
            await self._app(scope, receive_within_limit, send_within_limit)
        except Exception:
            # Above the limit, the application sees a disconnect, which it may raise in any form.
            if received_size <= self._max_body_size:
                raise
        if received_size > self._max_body_size and not has_response_started:
            await reject_request(413, _TOO_LARGE_TEXT)
