"""Who may use the proxy.

Ollama keeps web pages out by their Host and Origin alone. We replace the Host, so we must make both checks ourselves.
"""

import hmac
import ipaddress
import re
import socket
from fnmatch import fnmatchcase
from functools import lru_cache

from callmend.adapters.wire import Failure
from callmend.proxy.client import Client
from callmend.settings import Settings

HEALTH = "/callmend/health"
STATUS = "/callmend/status"
INSPECTOR = "/callmend/"
_LOCAL_NAMES = ("localhost", "*.localhost", "*.local", "*.internal")
_LOCAL_ORIGIN = re.compile(
    r"""
      https?://(?:localhost|127\.0\.0\.1|0\.0\.0\.0|\[::1\])(?::\d+)?  # http://localhost:3000
    | (?:app|file|tauri|vscode-webview|vscode-file)://.*                # tauri://localhost
    """,
    re.VERBOSE,
)
_PORT = re.compile(r":\d*$")


class Guard:
    def __init__(self, settings: Settings) -> None:
        self._hosts = [host.lower() for host in (*_LOCAL_NAMES, socket.gethostname(), *settings.allow_hosts)]
        self._origins = [origin.lower().rstrip("/") for origin in settings.allow_origins]
        self._key = settings.api_key.get_secret_value().encode() if settings.api_key else None
        self._allows_host = lru_cache(maxsize=16)(self._is_allowed_host)

    def check(self, client: Client) -> None:
        """Raise a `Failure` if the request's host, origin, target or key is not allowed."""
        self._check_host(client)
        origin = _header(client, b"origin")
        if origin and not self.allows_origin(client):
            raise Failure(403, f"The origin {origin!r} is not allowed. Add it to callmend's allow_origins setting.")
        if not client.target.startswith(b"/"):
            raise Failure(400, "The request's target must be a path.")
        is_preflight = client.method == "OPTIONS" and origin  # a browser sends no key with it
        needs_key = client.path != HEALTH and not is_preflight
        if self._key and needs_key and not hmac.compare_digest(client.key(), self._key):
            raise Failure(401, "The API key is missing or wrong. Send callmend's api_key as a bearer token.")

    def check_inspector(self, client: Client) -> None:
        """Raise a `Failure` if another web page asks for the inspector's data, which holds whole prompts.

        The inspector checks its token itself.
        """
        self._check_host(client)
        host = _header(client, b"host")
        origin = _header(client, b"origin")
        site = _header(client, b"sec-fetch-site")
        is_link = INSPECTOR.startswith(client.path) and not origin  # the page itself holds no data
        is_own = site in ("same-origin", "none") if site else origin in ("", f"http://{host}", f"https://{host}")
        if not (is_link or is_own):
            raise Failure(403, "Only the inspector's own page may read its data.")

    def allows_origin(self, client: Client) -> bool:
        origin = _header(client, b"origin")
        return bool(origin and (_LOCAL_ORIGIN.fullmatch(origin) or _matches(origin, self._origins)))

    def _check_host(self, client: Client) -> None:
        host = _header(client, b"host")
        if host and not self._allows_host(host):
            raise Failure(403, f"The host {host!r} is not allowed. Add it to callmend's allow_hosts setting.")

    def _is_allowed_host(self, host: str) -> bool:
        name = _PORT.sub("", host).strip("[]")
        try:
            is_local = ipaddress.ip_address(name).is_private
        except ValueError:
            is_local = False
        return is_local or _matches(name, self._hosts) or host in self._hosts


def is_loopback(name: str) -> bool:
    try:
        return ipaddress.ip_address(name.removeprefix("::ffff:")).is_loopback
    except ValueError:
        return _matches(name, ["localhost", "*.localhost"])


def _header(client: Client, name: bytes) -> str:
    return client.header(name).decode("latin-1").lower()


def _matches(text: str, globs: list[str]) -> bool:
    return any(fnmatchcase(text, glob) for glob in globs)
