"""The proxy inside another program, with no socket of its own.

`thread` runs it beside a client. `link` lets it reach the engine by the program's own means: through the caller's
transport (`transports`), or by calling the ASGI application that it wraps (`asgi`).
"""

from typing import Any

from callmend.settings import Settings

_SERVER_SETTINGS = {
    *("upstream", "upstream_key", "engines", "api_key", "host", "port", "allow_hosts", "allow_origins"),
    *("inspector", "idle_timeout", "shutdown_grace"),
}


def embedded_settings(keywords: dict[str, Any], **fixed: Any) -> Settings:
    """Make settings of a program's keywords. A mistake raises here, and not later as a failed request."""
    unusable = sorted(keywords.keys() & _SERVER_SETTINGS)
    if unusable:
        raise ValueError(
            f"Only the server takes {', '.join(unusable)}. Here, addresses and keys are your own program's matter."
        )
    settings = Settings(**keywords, **fixed, inspector=False)
    settings.policy("")  # reads the rule files, and checks the names of the rules
    return settings
