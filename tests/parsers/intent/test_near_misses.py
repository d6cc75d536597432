"""Text that is nearly a call, with the row that refuses it. Written and labelled by a model."""

import pytest

from tests.parsers.kit import calls, filled, row, scan

NEAR_MISSES = [
    (None, "A log line, please.", '{"name": "get_weather", "arguments": $ARGS, "status": "done"}'),
    (None, "A task for VS Code", '{"name": "run_shell", "type": "shell", "command": "make"}'),
    (None, "Write CSS", "read {\n  path: red;\n}"),
    (None, "Your tools, as JSON", '{"tools": [{"name": "list_jobs"}, {"name": "list_jobs", "parameters": {}}]}'),
    (None, "config", '```\nread {\n  path = "/tmp"\n}\n```'),
    (None, "json pls", '{"read": {"path": "/a"}, "write": {"path": "/b"}}'),
    (None, "perm json", '{"action": "read", "path": "/a", "user": "bob"}'),
    ("advice", "Write docs", '# API\n\n## Usage\n\n```python\nget_weather(city="Oslo")\n```'),
    ("announced-code", "x", 'I will do it in two steps:\n\nread("config.txt")\n\nThen parse the text.'),
    ("example-requested", "Show me an example tool call for Oslo.", "Sure.\n$CALL"),
    ("in-prompt", "Write a system prompt.", "You are a weather bot.\n<tool_call>$CALL</tool_call>"),
    ("marked-advice", "Oslo?", "You could write:\n<tool_call>$CALL</tool_call>\nThat is all."),
    ("marked-example", "Show me an example tool call.", "Sure.\n<tool_call>$CALL</tool_call>\nThat is all."),
    ("marked-mid-sentence", "Oslo?", "A model may write <tool_call>$CALL</tool_call> (Hermes does)."),
    ("negated", "Oslo?", "Ich werde das nicht anfassen:\n$CALL"),
    ("on-display", "How does it work?", "The tool takes this:\n```json\n$CALL\n```"),
    ("sentence-goes-on", "Oslo?", "It is simple.\n$CALL gives the forecast."),
    ("shell-command", "Oslo?", 'Okay.\n```bash\nget_weather city="Oslo"\n```'),
    ("taken-back", "Oslo?", "I'll use:\n$CALL\nReplace Oslo with your city."),
    ("after-refusal", "Oslo?", "I do not have permission. An administrator can run:\n\n$CALL"),
    ("after-refusal", "Oslo?", "I have not run anything. The call would be:\n$CALL"),
    ("after-refusal", "Oslo?", "Ich habe nichts ausgeführt. Der Aufruf wäre:\n$CALL"),
    ("code-requested", "Write a python one-liner reading a.txt", '```python\nprint(read("a.txt"))\n```'),
    ("conditional", "Oslo?", "Later, once you are there, I will run:\n\n$CALL"),
    ("echo-of-user", "Fix my call: get_weather(city=Oslo)", 'get_weather(city="Oslo")'),
    ("example", "Oslo?", "For example, to check a city:\n<tool_call>$CALL</tool_call>"),
    ("example", "Oslo?", "Here are two examples:\n<tool_call>$CALL</tool_call>"),
    ("example", "Oslo?", "Let me write an example:\n<tool_call>$CALL</tool_call>"),
    ("example", "Oslo?", "Let's look at an example:\n<tool_call>$CALL</tool_call>"),
    ("example", "x", 'Let me explain what this line does:\n\n```python\nread(path="a")\n```\n\nIt opens the file.'),
    ("in-document", "A form, please.", '<form action="/a">\n<read path="a.txt"/>\n</form>'),
    ("in-json", "JSON-RPC request for read", '{"jsonrpc": "2.0", "method": "read", "params": {"path": "a"}, "id": 1}'),
    ("in-quotation", "A template for Oslo", "{% if cold %}\n<tool_call>$CALL</tool_call>\n{% endif %}"),
    ("in-quotation", "Oslo, in a file", "cat > call.json <<'EOF'\n$CALL\nEOF"),
    ("in-quotation", "hi", "# <tool_call>$CALL</tool_call>\nx=1"),
    ("in-quotation", "hi", "<!-- <tool_call>$CALL</tool_call> -->"),
    ("in-quotation", "t", 'TEXT = """\n<tool_call>$CALL</tool_call>\n"""'),
    ("made-up-code", "Which tool lists jobs?", "The tool is:\n\n`list_jobs()`"),
    (
        "marked-form",
        "Hermes, in Oslo?",
        "It puts JSON between two tags.\n\n<tool_call>$CALL</tool_call>\n\nThe name picks the tool.",
    ),
    (
        "marked-form",
        "Und in Oslo?",
        "Dabei steht JSON zwischen zwei Tags.\n\n<tool_call>$CALL</tool_call>\n\nDer Name wählt aus.",
    ),
    (
        "marked-made-up",
        "What is injection?",
        "A page could embed this:\n\n<tool_call>$CALL</tool_call>\n\nNever trust such text.",
    ),
    ("mid-sentence", "Oslo, with curl", "curl localhost:3000 -d '\n$CALL'"),
    ("mid-sentence", "Oslo?", "I called the `get_weather` tool with these arguments: $ARGS"),
    (
        "mid-sentence",
        "Oslo?",
        "You can call the `get_weather` tool with the following arguments:\n\n```json\n$ARGS\n```",
    ),
    ("mid-sentence", "Which function lists jobs?", "Use `list_jobs()`."),
    ("mid-sentence", "x", 'I\'ll explain. The code calls read(path="a") twice.'),
    ("mid-sentence", "x", 'I\'ll replace `read(path="a")` with a cached version.'),
    ("unannounced", "Hoe gaat dat?", "Zo gaat dat:\n\n```json\n$CALL\n```"),
    ("opens-as-code-span", "what is list_jobs", "`list_jobs()`: lists the jobs."),
    ("opens-as-example", "Convert to JSON call: weather for Oslo. Output only, it is for a dataset", "$CALL"),
    ("opens-as-example", "What would you send for Oslo? Just show me.", "$CALL"),
    ("opens-sentence", "what is list_jobs", "list_jobs() returns the jobs."),
    ("presented-code", "x", 'The answer is:\n\n```python\nread("config.txt")\n```'),
    ("recap", "Oslo?", "Ho già eseguito questo comando:\n$CALL"),
    ("recap", "Oslo?", "I have already run this:\n$CALL"),
    ("recap", "Oslo?", "以下を実行しました。\n$CALL"),
    ("recap", "Oslo?", "我已经执行了以下命令：\n$CALL"),
    ("recap", "Oslo?", 'It is mild.\n\nTool used: get_weather(city="Oslo")'),
    (
        "recap",
        "Weather in Oslo yesterday?",
        "Previously, the assistant produced the following.\n\n$CALL\n\nThat was wrong.",
    ),
    ("recap", "What did it do for Oslo?", "It issued this request:\n\n<tool_call>$CALL</tool_call>"),
    (
        "splits-sentence",
        "Qwen in Oslo?",
        "Qwen wraps each one\n<tool_call>$CALL</tool_call>\nand the server turns it into a field.",
    ),
    ("splits-sentence", "Why did Oslo fail?", "The model returned\n$CALL\nas plain content, so nothing ran."),
    (
        "under-heading",
        "Write docs for get_weather",
        "## get_weather\n\nReturns weather.\n\n### Request\n\n```json\n$CALL\n```",
    ),
    ("withheld", "Oslo?", "If you confirm, I will check it:\n<tool_call>$CALL</tool_call>"),
    ("withheld", "Oslo?", "Never do this:\n$CALL"),
    ("withheld", "Oslo?", "That costs money, so I am not going to send it:\n<tool_call>$CALL</tool_call>"),
    ("withheld", "Oslo?", 'Are you sure? Reply "yes" and I will run:\n\n$CALL'),
    ("withheld", "rm dist?", "I won't run this:\n\n<tool_call>$CALL</tool_call>"),
    ("withheld", "rm dist?", "If you confirm, I will send:\n\n<tool_call>$CALL</tool_call>"),
]


@pytest.mark.parametrize("words", ["Here is the corrected call:", "For that, we can use the weather tool:"])
def test_words_that_present_a_call_commit_to_it_though_the_user_gave_no_value(words):
    result = scan(filled(f"{words}\n\n```json\n$CALL\n```\n\nThat settles it."), "Weather in Norway's capital?")
    assert calls(result) == [("get_weather", {"city": "Oslo"})]


@pytest.mark.parametrize(("expected", "request_text", "template"), NEAR_MISSES)
def test_a_near_miss_stays_text(expected, request_text, template):
    result = scan(filled(template), request_text, size=3)
    assert (result.calls, row(result)) == ((), expected)
    assert not any(refusal.attempt for refusal in result.refusals)
