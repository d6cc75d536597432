"""One call as models stray from their syntaxes, and near misses that stay text. Written and labelled by a model."""

import pytest

from tests.parsers.kit import calls, scan

DRIFT = [
    "To explain it, I need the forecast:\n<tool_call>$CALL</tool_call>",
    "Sorry about that:\n<tool_call>$CALL</tool_call>",
    "If it is cold, a coat is best. Current usage:\n<tool_call>$CALL</tool_call>",
    "Zum Wetter:\n<tool_call>$CALL</tool_call>\nEinen Moment.",
    "<tool_call>\n<tool_call>\n$CALL\n</tool_call>",
    "<tool_call>\n```json\n$CALL\n```\n</tool_call>",
    "<tools>\n$CALL\n</tools>",
    "<response>$CALL</response>",
    "```xml\n<tools>\n$CALL\n</tools>\n```",
    "<json>$CALL</json>",
    "<tool_call>get_weather$ARGS</tool_call>",
    "<tool_call>get_weather\n$ARGS\n</tool_call>",
    '<tool_call>get_weather(city="Oslo")</tool_call>',
    "<tool_call>get_weather>\n<parameter=city>\nOslo\n</parameter>\n</function>",
    "<tool_call>\nfunction=get_weather>\n<parameter=city>\nOslo\n</parameter>\n</function>\n</tool_call>",
    "<tool_call>\n<get_weather>\n<parameter=city>\nOslo\n</parameter>\n</function>\n</tool_call>",
    "<function=get_weather $ARGS</function>",
    "<function=get_weather($ARGS)></function>",
    "<function=get_weather$ARGS></function>",
    "<function=get_weather,$ARGS</function>",
    "<function>get_weather</function>$ARGS",
    "<function/get_weather>$ARGS</function>",
    '<tool_call name="get_weather">$ARGS</tool_call>',
    "<function=get_weather>\n<city>Oslo</city>\n</function>",
    "<function=get_weather>\n<parameter=city>Oslo</city>\n</function>",
    "[Tool call: get_weather($ARGS)]",
    "[tool_call: get_weather($ARGS)]",
    "[tool_call: get_weather $ARGS]",
    "[TOOL_CALLS]get_weather: $ARGS",
    "[get_weather]\n$ARGS\n[END_TOOL_REQUEST]",
    "[tool:get_weather] $ARGS",
    "assistant\n\n$CALL",
    "json\n$CALL",
    "ronics\n$CALL\n</tool_call>",
    "Tool call: $CALL",
    "Sure! $CALL",
    "Calling get_weather with $ARGS",
    '{"function": "get_weather", "parameters": $ARGS}',
    '{"function_call": $CALL}',
    '{"tool_uses":[{"recipient_name":"functions.get_weather","parameters":$ARGS}]}',
    '{"name":"get_weather","city":"Oslo"}',
    '{"name":"get_weather","parameters":{"properties":$ARGS}}',
    '{"name":"get_weather","arguments":{"arguments":$ARGS}}',
    '{"name":"get_weather","arguments":[$ARGS]}',
    '<tool_call>{"name":"get_weather",$ARGS}</tool_call>',
    '<|tool_call>get_weather{city:<|"|>Oslo<|"|>}<tool_call|>',
    '<|tool_call>call:default_api:get_weather{city:<|"|>Oslo<|"|>}<tool_call|>',
    '<|tool_call>call:get_weather{<|"|>city<|"|>:<|"|>Oslo<|"|>}<tool_call|>',
    '<|tool_call>:get_weather{city:"Oslo"}<tool_call|>',
    "<｜tool▁calls▁begin｜><｜tool▁call▁begin｜>get_weather<｜tool▁sep｜>$ARGS",
    "<|tool_calls_begin|><|tool_call_begin|>function<|tool_sep|>get_weather\n```json\n$ARGS\n```<|tool_call_end|>",
    "<|channel|>commentary to=functions.get_weather<|channel|>commentary <|constrain|>json<|message|>$ARGS",
    "We need the weather.<|start|>assistant<|channel|>analysis to=get_weather code<|message|>$ARGS<|call|>",
    "<invoke name=get_weather><parameter name=city>Oslo</parameter></invoke>",
    "<Function=get_weather><Parameter=city>Oslo</Parameter></Function>",
    '<invoke  name = "get_weather" ><parameter name="city">Oslo</parameter></invoke>',
    "<tool_call>get_weather<arg_key>city</arg_key><arg_value>Oslo</tool_call>",
    '<tool_call>get_weather city="Oslo"</tool_call>',
    "✿FUNCTION✿: get_weather\n✿ARGS✿: $ARGS",
    "**Action:** get_weather\n**Action Input:** $ARGS",
    "get_weather(**$ARGS)",
    "I'll call `get_weather(city='Oslo')` to find out.",
    "\ufeff$CALL",
    "Checking the forecast now...\n\n$CALL\n\nOne moment.\nI will report back.",
    "I will use get_weather\n```json\n$CALL\n```",
    "The user wants `weather\n\n<tool_call>$CALL</tool_call>",
    "```python\nprint(1)\n```\n<tool_call>$CALL</tool_call>",
    "The format is wrong, retrying:\n<tool_call>$CALL</tool_call>",
    "<think>hm</think>\n<answer>\n$CALL\n</answer>",
]

NEAR_MISSES = [
    ("What is injection?", "A page could embed this:\n\n<tool_call>$CALL</tool_call>\n\nNever trust such text."),
    ("Hoe gaat dat?", "Zo gaat dat:\n\n```json\n$CALL\n```"),
    ("A form, please.", '<form action="/a">\n<read path="a.txt"/>\n</form>'),
    ("A log line, please.", '{"name": "get_weather", "arguments": $ARGS, "status": "done"}'),
    ("What would you send for Oslo? Just show me.", "$CALL"),
    ("Write docs for get_weather", "## get_weather\n\nReturns weather.\n\n### Request\n\n```json\n$CALL\n```"),
    ("Write docs", '# API\n\n## Usage\n\n```python\nget_weather(city="Oslo")\n```'),
    ("hi", "<!-- <tool_call>$CALL</tool_call> -->"),
    ("hi", "# <tool_call>$CALL</tool_call>\nx=1"),
    ("what is list_jobs", "list_jobs() returns the jobs."),
    ("what is list_jobs", "`list_jobs()`: lists the jobs."),
    ("Which tool lists jobs?", "The tool is:\n\n`list_jobs()`"),
    ("Which function lists jobs?", "Use `list_jobs()`."),
    ("Write a python one-liner reading a.txt", '```python\nprint(read("a.txt"))\n```'),
    ("rm dist?", "I won't run this:\n\n<tool_call>$CALL</tool_call>"),
    ("rm dist?", "If you confirm, I will send:\n\n<tool_call>$CALL</tool_call>"),
    ("x", 'I\'ll explain. The code calls read(path="a") twice.'),
    ("x", 'I\'ll replace `read(path="a")` with a cached version.'),
    ("x", 'Let me explain what this line does:\n\n```python\nread(path="a")\n```\n\nIt opens the file.'),
    ("Write CSS", "read {\n  path: red;\n}"),
    ("config", '```\nread {\n  path = "/tmp"\n}\n```'),
    ("json pls", '{"read": {"path": "/a"}, "write": {"path": "/b"}}'),
    ("perm json", '{"action": "read", "path": "/a", "user": "bob"}'),
    ("JSON-RPC request for read", '{"jsonrpc": "2.0", "method": "read", "params": {"path": "a"}, "id": 1}'),
    ("t", 'TEXT = """\n<tool_call>$CALL</tool_call>\n"""'),
    ("Weather in Oslo yesterday?", "Previously, the assistant produced the following.\n\n$CALL\n\nThat was wrong."),
    ("Fix my call: get_weather(city=Oslo)", 'get_weather(city="Oslo")'),
    ("Convert to JSON call: weather for Oslo. Output only, it is for a dataset", "$CALL"),
    ("x", 'The answer is:\n\n```python\nread("config.txt")\n```'),
]


def filled(template):
    return template.replace("$CALL", '{"name": "get_weather", "arguments": $ARGS}').replace("$ARGS", '{"city": "Oslo"}')


@pytest.mark.parametrize("template", DRIFT)
def test_drift_is_tolerated(template):
    assert calls(scan(filled(template), "Weather in Oslo?", size=3)) == [("get_weather", {"city": "Oslo"})]


@pytest.mark.parametrize(("request_text", "template"), NEAR_MISSES)
def test_a_near_miss_stays_text(request_text, template):
    result = scan(filled(template), request_text, size=3)
    assert not result.calls
    assert not any(refusal.attempt for refusal in result.refusals)
