"""One HTTP request, for the senders that run in a process of their own.

Run as a module, it fetches the URL on its standard input, which is how `heartbeat_url` is pinged.
"""

import re
import ssl
import sys
from typing import NamedTuple

import requests

from nervous import __version__
from nervous.common.text import one_line

# Refusals that come with the status 200: from Slack's API and older Uptime Kuma, and from Healthchecks.
REFUSAL = re.compile(r'"ok"\s*:\s*false|^OK \((?:not found|rate limited)\)')


class Refused(Exception):
    """The request was not taken. The message says why, and holds nothing of the URL."""


class Request(NamedTuple):
    method: str
    url: str
    headers: dict[str, str]
    body: str | None = None


def request_to(url: str, json_body: str | None = None) -> Request:
    """A GET, or with a body a POST. A user and password in the URL go as basic authentication."""
    headers = {"User-Agent": f"nervous/{__version__}", **({"Content-Type": "application/json"} if json_body else {})}
    try:
        return request_of(requests.Request("POST" if json_body else "GET", url, headers, data=json_body).prepare())
    except ValueError:
        raise Refused("the URL is not valid") from None


def request_of(prepared: requests.PreparedRequest) -> Request:
    headers = {
        name: value.decode() if isinstance(value, bytes) else value
        for name, value in prepared.headers.items()
        if name.lower() not in ("content-length", "accept-encoding", "connection")
    }
    body = prepared.body.decode() if isinstance(prepared.body, bytes) else prepared.body
    return Request(str(prepared.method), str(prepared.url), headers, body if isinstance(body, str) else None)


def send(request: Request, timeout_s: float | None = None) -> None:
    try:
        with requests.request(
            request.method,
            request.url,
            headers=request.headers,
            data=request.body and request.body.encode(),
            timeout=timeout_s,
            stream=True,
            # A redirected POST becomes a GET, and a login page would then pass for a delivery.
            allow_redirects=request.method == "GET",
            verify=ssl.get_default_verify_paths().cafile or True,  # the host's own authorities, as curl has them
        ) as response:
            answer = next(response.iter_content(4096), b"").decode(errors="replace")
    except requests.RequestException as error:
        raise Refused(f"the server could not be reached: {_first_cause(error)}") from None
    if response.status_code >= 300:
        raise Refused(f"the server answered {response.status_code} {response.reason}")
    if REFUSAL.search(answer):
        raise Refused(f"the server answered `{one_line(answer, 100)}`")


def _first_cause(error: BaseException) -> str:
    """The errors that wrap it quote the URL."""
    while error.__context__ is not None:
        error = error.__context__
    return getattr(error, "strerror", None) or type(error).__name__


if __name__ == "__main__":
    try:
        send(request_to(sys.stdin.buffer.read().decode()))
    except (Refused, ValueError) as refusal:
        sys.exit(str(refusal))
