"""A SeaweedFS server on loopback, and a proxy that delays or breaks its responses. The tests use them too."""

import json
import math
import os
import shutil
import socket
import subprocess
import threading
import time
from collections.abc import Callable, Iterator
from contextlib import ExitStack, contextmanager
from dataclasses import dataclass
from enum import Enum, auto
from http import HTTPStatus
from http.client import HTTPConnection
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any
from urllib.parse import unquote

import boto3
from botocore.config import Config
from botocore.exceptions import BotoCoreError, ClientError

HOST, REGION = "127.0.0.1", "us-east-1"
ACCESS_KEY, SECRET_KEY = "isofold-access-key", "isofold-secret-key"
STARTUP_TIMEOUT_SECONDS = 120
COPY_BYTES = 1 << 20


def find_weed() -> str | None:
    """Returns the path of SeaweedFS's program."""
    return shutil.which("weed")


def create_environment(port: int) -> dict[str, str]:
    """Returns this process's environment, with the store at `port` as the only one that can be reached."""
    prefixes = ("AWS_", "AZURE_", "GOOGLE_")
    inherited = {name: value for name, value in os.environ.items() if not name.startswith(prefixes)}
    return inherited | {
        "AWS_ENDPOINT": f"http://{HOST}:{port}",
        "AWS_ALLOW_HTTP": "true",
        "AWS_REGION": REGION,
        "AWS_ACCESS_KEY_ID": ACCESS_KEY,
        "AWS_SECRET_ACCESS_KEY": SECRET_KEY,
        "NO_PROXY": HOST,
    }


@dataclass
class Server:
    port: int
    client: Any
    process_id: int

    def get_cpu_seconds(self) -> float:
        """Returns the user and system time that the server has used, or NaN without Linux's /proc."""
        path = Path(f"/proc/{self.process_id}/stat")
        if not path.exists():
            return math.nan
        return sum(map(int, path.read_text().split()[13:15])) / os.sysconf("SC_CLK_TCK")


@contextmanager
def start_server() -> Iterator[Server]:
    """Runs SeaweedFS in a temporary directory, without telemetry."""
    names = [f"{service}.port{suffix}" for service in ("s3", "master", "volume", "filer") for suffix in ("", ".grpc")]
    with ExitStack() as stack:
        ports = [stack.enter_context(socket.create_server((HOST, 0))).getsockname()[1] for _ in names]
    identity = {"name": "test", "credentials": [{"accessKey": ACCESS_KEY, "secretKey": SECRET_KEY}]}
    with TemporaryDirectory() as directory, open(Path(directory, "log"), "w+") as log:
        config_path = Path(directory, "s3.json")
        config_path.write_text(json.dumps({"identities": [identity | {"actions": ["Admin"]}]}))
        options = dict(zip(names, ports, strict=True)) | {
            "dir": directory,
            "ip": HOST,
            "ip.bind": HOST,
            "master.telemetry": "false",
            "master.peers": "none",
            "volume.max": 1000,
            "volume.minFreeSpace": "100MiB",
            "filer.localSocket": Path(directory, "filer.sock"),
            "s3": "true",
            "s3.config": config_path,
            "s3.localSocket": Path(directory, "s3.sock"),
            "s3.port.iceberg": 0,
        }
        command = [str(find_weed()), "server", *(f"-{name}={value}" for name, value in options.items())]
        process = subprocess.Popen(command, cwd=directory, stdout=log, stderr=log)
        try:
            client = _create_client(ports[0])
            deadline = time.monotonic() + STARTUP_TIMEOUT_SECONDS
            while not _is_writable(client):
                if process.poll() is not None or time.monotonic() > deadline:
                    raise RuntimeError(f"SeaweedFS did not start:\n{Path(log.name).read_text()}")
                time.sleep(0.2)
            yield Server(ports[0], client, process.pid)
        finally:
            process.kill()
            process.wait()


def _create_client(port: int) -> Any:
    config = Config(retries={"total_max_attempts": 5}, proxies={}, request_checksum_calculation="when_required")
    credentials = {"aws_access_key_id": ACCESS_KEY, "aws_secret_access_key": SECRET_KEY}
    return boto3.client("s3", REGION, endpoint_url=f"http://{HOST}:{port}", config=config, **credentials)


def _is_writable(client: Any) -> bool:
    """Creates the bucket `lake`, and returns whether it accepts an object."""
    try:
        if not client.list_buckets().get("Buckets"):
            client.create_bucket(Bucket="lake")
        client.put_object(Bucket="lake", Key="ready", Body=bytes(4096))
    except (BotoCoreError, ClientError):
        return False
    return True


class Fault(Enum):
    UNAVAILABLE = auto()
    """Responds with 503, without forwarding the request."""
    REJECT = auto()
    """Responds with 400, which is not retried, and repeats the request's headers as S3 does."""
    DISCONNECT = auto()
    """Closes the connection, without forwarding the request."""
    TRUNCATE = auto()
    """Closes the connection halfway through the response's body."""


@dataclass
class Request:
    method: str
    target: str
    """The path and the query."""
    response_bytes: int = 0


@dataclass
class LocalCopy:
    """A file with the content of an object, and the headers with which the server identifies that object."""

    path: Path
    headers: dict[str, str]


class Proxy(ThreadingHTTPServer):
    """Forwards requests to the server at `server_port`, after passing each to `select_fault`."""

    request_queue_size = 256

    def __init__(self, server_port: int) -> None:
        super().__init__((HOST, 0), _ProxyHandler)
        self.upstream_port = server_port
        self.requests: list[Request] = []
        self.select_fault: Callable[[Request], Fault | None] = lambda _: None
        self.local_copies: dict[str, LocalCopy] = {}
        """By the path of their URL. Ranges of these objects are sent without the server."""
        threading.Thread(target=self.serve_forever, args=(0.02,), daemon=True).start()

    def __exit__(self, *_: object) -> None:
        self.shutdown()
        self.server_close()


class _ProxyHandler(BaseHTTPRequestHandler):
    protocol_version = "HTTP/1.1"
    disable_nagle_algorithm = True
    server: Proxy

    def handle(self) -> None:
        self.upstream = HTTPConnection(HOST, self.server.upstream_port)
        try:
            super().handle()
        except ConnectionError:
            pass  # The client canceled a request, or was killed.
        finally:
            self.upstream.close()

    def forward_request(self) -> None:
        body_bytes = int(self.headers.get("Content-Length", 0))
        body = self.rfile.read(body_bytes)
        request = Request(self.command, self.path)
        self.server.requests.append(request)
        fault = self.server.select_fault(request)
        if fault is Fault.DISCONNECT or len(body) < body_bytes:
            self.close_connection = True
            return
        if fault in (Fault.UNAVAILABLE, Fault.REJECT):
            self.send_error(503 if fault is Fault.UNAVAILABLE else 400, explain=str(self.headers))
            return
        if "Range" in self.headers and (copy := self.server.local_copies.get(unquote(self.path))):
            self.send_local_range(request, copy)
            return
        # The Host header is kept, since it is signed.
        self.upstream.request(self.command, self.path, body, dict(self.headers))
        response = self.upstream.getresponse()
        content = response.read() if response.chunked or fault is Fault.TRUNCATE else None
        headers = {name: value for name, value in response.getheaders() if name.lower() != "transfer-encoding"}
        if response.chunked:
            headers["Content-Length"] = str(len(content or b""))
        request.response_bytes = response.length or len(content or b"")
        self.send_head(response.status, headers)
        if content is None:
            shutil.copyfileobj(response, self.wfile, COPY_BYTES)
        else:
            self.close_connection = fault is Fault.TRUNCATE
            self.wfile.write(content[: len(content) // 2] if self.close_connection else content)

    def send_local_range(self, request: Request, copy: LocalCopy) -> None:
        first, last = map(int, self.headers["Range"].removeprefix("bytes=").split("-"))
        request.response_bytes = last + 1 - first
        content_range = f"bytes {first}-{last}/{copy.path.stat().st_size}"
        headers = {"Content-Range": content_range, "Content-Length": str(request.response_bytes)}
        self.send_head(HTTPStatus.PARTIAL_CONTENT, copy.headers | headers)
        with copy.path.open("rb") as file:
            self.connection.sendfile(file, first, request.response_bytes)

    def send_head(self, status: int, headers: dict[str, str]) -> None:
        self.send_response_only(status)
        for name, value in headers.items():
            self.send_header(name, value)
        self.end_headers()

    do_GET = do_HEAD = do_PUT = do_POST = do_DELETE = forward_request

    def log_message(self, format: str, *args: object) -> None:
        pass
