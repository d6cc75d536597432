"""Who may use the proxy.

Ollama keeps web pages out by their Host and Origin alone. We replace the Host, so we must make both checks ourselves.
"""

import hmac
import ipaddress
import re
import socket
from fnmatch import fnmatchcase

from callmend.adapters.engine_apis import Failure
from callmend.proxy.client import Client
from callmend.settings import Settings

HEALTH = "/callmend/health"
_LOCAL_NAMES = ("localhost", "*.localhost", "*.local", "*.internal")
_LOCAL_ORIGIN = re.compile(
    r"https?://(?:localhost|127\.0\.0\.1|0\.0\.0\.0|\[::1\])(?::\d+)?|(?:app|file|tauri|vscode-webview|vscode-file)://.*"
)
_PORT = re.compile(r":\d*$")


class Guard:
    def __init__(self, settings: Settings) -> None:
        self._hosts = [host.lower() for host in (*_LOCAL_NAMES, socket.gethostname(), *settings.allow_hosts)]
        self._origins = [origin.lower().rstrip("/") for origin in settings.allow_origins]
        self._key = settings.api_key.get_secret_value().encode() if settings.api_key else None

    def check(self, client: Client) -> None:
        """Raises the `Failure` that keeps the client out."""
        host, origin = (client.header(name).decode("latin-1").lower() for name in (b"host", b"origin"))
        if host and not self._allows_host(host):
            raise Failure(403, f"The host {host!r} is not allowed. Add it to callmend's allow_hosts setting.")
        if origin and not (_LOCAL_ORIGIN.fullmatch(origin) or _matches(origin, self._origins)):
            raise Failure(403, f"The origin {origin!r} is not allowed. Add it to callmend's allow_origins setting.")
        if not client.target.startswith(b"/"):
            raise Failure(400, "The request's target must be a path.")
        # A browser sends its preflight without credentials.
        is_open = client.path == HEALTH or (client.method == "OPTIONS" and origin)
        if self._key and not is_open and not hmac.compare_digest(client.key(), self._key):
            raise Failure(401, "The API key is missing or wrong. Send callmend's api_key as a bearer token.")

    def _allows_host(self, host: str) -> bool:
        name = _PORT.sub("", host).strip("[]")
        try:
            is_local = ipaddress.ip_address(name).is_private
        except ValueError:
            is_local = False
        return is_local or _matches(name, self._hosts) or host in self._hosts


def _matches(text: str, globs: list[str]) -> bool:
    return any(fnmatchcase(text, glob) for glob in globs)
