"""Opens the inspector for `--open`."""

import html
import tempfile
import threading
import webbrowser
from pathlib import Path


def open_in_browser(link: str, folder: str) -> None:
    """Open the link through a private file, since other accounts can read a browser's command line."""
    with tempfile.NamedTemporaryFile("w", encoding="utf-8", dir=folder, suffix=".html", delete=False) as page:
        page.write(f'<!doctype html><meta http-equiv="refresh" content="0; url={html.escape(link)}">')
    # In a thread, as a browser in the terminal does not return.
    threading.Thread(target=webbrowser.open, args=[Path(page.name).as_uri()], daemon=True).start()
