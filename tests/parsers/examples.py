"""The worked examples of docs/rules.md, as a user would save them."""

import re
from pathlib import Path

from callmend import Rules

DOCS = Path(__file__).parents[2] / "docs"


def block(page, first_line):
    """The code block that begins with this line."""
    text = (DOCS / page).read_text(encoding="utf-8")
    return re.search(rf"^```\w+\n({re.escape(first_line)}\n.*?)^```$", text, re.DOTALL | re.MULTILINE)[1]


def all_rules():
    """The built-in rules, with those of the rule file and of the plugin."""
    plugin = {}
    exec(block("rules.md", "# callmend_slash.py"), plugin)
    return Rules.builtin().with_file(block("rules.md", "# rules.toml"), "rules.toml").with_rule(plugin["RULE"])
