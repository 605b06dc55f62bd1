"""Tests of a real `phon serve`, which each test starts itself on the loopback interface."""

import re
import signal
import socket
import subprocess
import sys
import time
from contextlib import closing, suppress
from http.client import HTTPConnection
from urllib.parse import urlsplit

import psutil
import pytest
from workbench_server import Server, is_alive, open_page

from phonlang.web.guards import MAX_UPLOAD_SIZE

TIMEOUT_SECONDS = 90
PAGE_NAMES = ["", "learn", "features", "cooccurrence", "fit", "stimuli", "studies"]
WEBSOCKET_PATH = "_nicegui_ws/socket.io/?EIO=4&transport=websocket"
WEBSOCKET_HEADERS = {
    "Connection": "Upgrade",
    "Upgrade": "websocket",
    "Sec-WebSocket-Version": "13",
    "Sec-WebSocket-Key": "AAAAAAAAAAAAAAAAAAAAAA==",
}
MULTIPART_HEADERS = {"Content-Type": "multipart/form-data; boundary=BOUNDARY"}


@pytest.fixture(scope="module")
def shared_server(tmp_path_factory):
    directory = tmp_path_factory.mktemp("server") / "work"
    directory.mkdir()
    with Server(directory) as server:
        yield server


def send_request(server, path="", headers=None, body=None):
    """Return the response and its text. A `path` that starts with `/` omits the token."""
    url = urlsplit(server.url)
    with closing(HTTPConnection(url.hostname, url.port, timeout=TIMEOUT_SECONDS)) as connection:
        path = path if path.startswith("/") else url.path + path
        # The server may refuse a body, and close the connection, before all of it is sent.
        with suppress(ConnectionError):
            connection.request("GET" if body is None else "POST", path, body, headers or {})
        response = connection.getresponse()
        return response, response.read().decode()


def get_status(server, path="", headers=None, body=None):
    return send_request(server, path, headers, body)[0].status


def get_upload_path(server):
    return re.search(r"_nicegui/client/[\w-]+/upload/\d+", send_request(server, "fit")[1])[0]


def create_multipart_body(name, chunks):
    disposition = f'Content-Disposition: form-data; name="file"; filename="{name}"'
    return [f"--BOUNDARY\r\n{disposition}\r\n\r\n".encode(), *chunks, b"\r\n--BOUNDARY--\r\n"]


def wait_until(predicate):
    deadline = time.monotonic() + TIMEOUT_SECONDS
    while not predicate():
        assert time.monotonic() < deadline
        time.sleep(0.05)


def test_server_listens_only_on_loopback(shared_server):
    process = psutil.Process(shared_server.process.pid)
    addresses = [
        tuple(connection.laddr)
        for member in (process, *process.children(recursive=True))
        for connection in member.net_connections()
        if connection.status == psutil.CONN_LISTEN
    ]
    assert addresses == [("127.0.0.1", urlsplit(shared_server.url).port)]


def test_token_is_required(shared_server):
    token = urlsplit(shared_server.url).path.strip("/")
    assert len(token) >= 32
    response, _ = send_request(shared_server, "studies")
    assert response.status == 200
    assert response.getheader("Set-Cookie") is None
    assert response.getheader("Referrer-Policy") == "no-referrer"
    for path in ("/", "/studies", "/static/workbench.css", f"/{token[:-1]}/", f"/{token}0/"):
        response, text = send_request(shared_server, path)
        assert response.status == 403
        assert response.getheader("Content-Type").startswith("text/plain")
        assert token[:-1] not in text
    assert get_status(shared_server, f"/{WEBSOCKET_PATH}", WEBSOCKET_HEADERS) == 403


@pytest.mark.parametrize(
    ("path", "headers", "success_status"),
    [("static/workbench.css", {}, 200), (WEBSOCKET_PATH, WEBSOCKET_HEADERS, 101)],
)
def test_host_and_origin_are_checked(shared_server, path, headers, success_status):
    port = urlsplit(shared_server.url).port
    for extra_headers, expected in [
        ({"Origin": f"http://127.0.0.1:{port}"}, success_status),
        ({"Host": f"localhost:{port}", "Origin": f"http://localhost:{port}"}, success_status),
        ({"Host": f"example.test:{port}"}, 403),
        ({"Origin": "http://example.test"}, 403),
        ({"Origin": f"http://127.0.0.1:{port + 1}"}, 403),
        ({"Origin": "null"}, 403),
    ]:
        assert get_status(shared_server, path, headers | extra_headers) == expected


def test_static_routes_serve_no_other_file(shared_server):
    for path in ("static/../guards.py", "static/%2e%2e/guards.py", "static/..%2fguards.py"):
        assert get_status(shared_server, path) in (403, 404)


def test_upload_is_stored_in_working_directory(shared_server):
    body = create_multipart_body("../x", [b"data"])
    assert get_status(shared_server, get_upload_path(shared_server), MULTIPART_HEADERS, body) == 200
    path = shared_server.directory / "x"
    wait_until(lambda: path.exists() and path.read_bytes() == b"data")
    assert list(shared_server.directory.parent.iterdir()) == [shared_server.directory]


def test_upload_size_is_limited(shared_server):
    path = get_upload_path(shared_server)
    headers = MULTIPART_HEADERS | {"Content-Length": str(2 * MAX_UPLOAD_SIZE)}
    assert get_status(shared_server, path, headers, b"") == 413
    # A list is sent in chunks, with no declared length.
    body = create_multipart_body("large.txt", [bytes(10**6)] * (MAX_UPLOAD_SIZE // 10**6 + 1))
    assert get_status(shared_server, path, MULTIPART_HEADERS, body) == 413
    assert not (shared_server.directory / "large.txt").exists()


def test_pages_obey_content_security_policy(shared_server, page):
    messages = []
    page.on("console", lambda message: messages.append(message.text))
    for name in PAGE_NAMES:
        open_page(page, shared_server, name)
    assert [text for text in messages if "Content Security Policy" in text] == []


def test_port_in_use_is_reported(tmp_path):
    with socket.create_server(("127.0.0.1", 0)) as listener:
        options = ["--no-browser", "--port", str(listener.getsockname()[1])]
        command = [sys.executable, "-m", "phonlang", "serve", *options]
        result = subprocess.run(
            command, cwd=tmp_path, capture_output=True, text=True, timeout=TIMEOUT_SECONDS
        )
    assert (result.returncode, result.stdout) == (1, "")
    assert result.stderr.startswith("error[unavailable-port]")


@pytest.mark.parametrize("signal_name", ["SIGINT", "SIGTERM", "SIGKILL"])
def test_no_worker_survives_server(server, signal_name):
    assert get_status(server, "studies") == 200
    children = psutil.Process(server.process.pid).children(recursive=True)
    assert children
    server.process.send_signal(getattr(signal, signal_name))
    server.process.wait(TIMEOUT_SECONDS)
    wait_until(lambda: not any(map(is_alive, children)))
