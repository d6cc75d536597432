"""A page in one piece: its style and script stand inside it, and its policy admits no others."""

from base64 import b64encode
from hashlib import sha256
from pathlib import Path
from typing import NamedTuple

STATIC = Path(__file__).with_name("static")
_SHARED = [STATIC / name for name in ("shared.css", "dom.js", "reply.js", "browser.js")]
_ICON = (
    "data:image/svg+xml,<svg xmlns='http://www.w3.org/2000/svg' viewBox='0 0 16 16'>"
    "<rect width='16' height='16' rx='4' fill='seagreen'/>"
    "<text x='8' y='11.5' font-size='10' font-family='monospace' text-anchor='middle' fill='white'>{}</text></svg>"
)


class Assets(NamedTuple):
    """`tags` go into the page's head, and `policy` into its Content-Security-Policy."""

    tags: str
    policy: str


def assets(*own: Path) -> Assets:
    """Join the shared files and the page's own. The scripts become one module, so they need no imports."""
    style = _joined([*_SHARED, *own], ".css")
    script = _joined([*_SHARED, *own], ".js")
    return Assets(
        f'<link rel="icon" href="{_ICON}">\n<style>{style}</style>\n<script type="module">{script}</script>',
        f"default-src 'none'; style-src {_digest(style)}; script-src {_digest(script)}; img-src data:; "
        "base-uri 'none'; form-action 'none'",
    )


def _joined(paths: list[Path], suffix: str) -> str:
    return "\n".join(path.read_text(encoding="utf-8") for path in paths if path.suffix == suffix)


def _digest(text: str) -> str:
    return f"'sha256-{b64encode(sha256(text.encode()).digest()).decode()}'"
