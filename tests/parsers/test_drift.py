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
    "&lt;tool_call&gt;$CALL&lt;/tool_call&gt;",
    "[tool_call]$CALL[/tool_call]",
    "[Tool call] get_weather $ARGS",
    "CALL get_weather $ARGS",
    "<function=get_weather[]$ARGS</function>",
    '<function=get_weather":$ARGS</function>',
    "<function=get_weather=$ARGS</function>",
    "<function(get_weather)$ARGS</function>",
    "<use_mcp_tool>\n<server_name>sky</server_name>\n<tool_name>get_weather</tool_name>\n<arguments>$ARGS</arguments>",
    'multi_tool_use.parallel({"tool_uses": [{"recipient_name": "functions.get_weather", "parameters": $ARGS}]})',
    '{"command": $CALL}',
    '<tool_call>{"name": get_weather", "arguments": $ARGS}</tool_call>',
    '{"name": "get_weather", "arguments": {"city": Oslo"}}',
    '{"tools": [$CALL]}',
    '{"plan": "Look it up.", "tool": "get_weather", "arguments": $ARGS}',
    '{"name": "get_weather", "parameters": {"city": {"type": "string", "value": "Oslo"}}}',
    "Calling tool `get_weather` with arguments `$ARGS`",
    "I will call the `get_weather` tool with the following arguments:\n\n```json\n$ARGS\n```",
    "Let me check:\n<tool_call>$CALL</tool_call>\nand then we will know.",
    "I need the tags on it.\n<tool_call>$CALL</tool_call>",
    "Let me compare it with the examples:\n<tool_call>$CALL</tool_call>",
    "I'm sorry for the error. Here's the correct function call:\n\n$CALL",
    "Let me look at an example of how this is used:\n<tool_call>$CALL</tool_call>",
    "I'll check one of them, e.g. the capital:\n$CALL",
    "I'll show you the forecast:\n<tool_call>$CALL</tool_call>",
    "I ran into an error:\n<tool_call>$CALL</tool_call>",
    "Sorry, I made a mistake with the name:\n<tool_call>$CALL</tool_call>",
    "好的，我来看看示例：\n<tool_call>$CALL</tool_call>",
    "我无法确定，让我先查询：\n$CALL",
    "No tool output yet; fetching it:\n$CALL",
    "That did not run:\n<tool_call>$CALL</tool_call>",
    "I have made a plan and will start here:\n<tool_call>$CALL</tool_call>",
    "I have run the first. Next:\n<tool_call>$CALL</tool_call>",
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
    ("Qwen in Oslo?", "Qwen wraps each one\n<tool_call>$CALL</tool_call>\nand the server turns it into a field."),
    ("Why did Oslo fail?", "The model returned\n$CALL\nas plain content, so nothing ran."),
    ("Hermes, in Oslo?", "It puts JSON between two tags.\n\n<tool_call>$CALL</tool_call>\n\nThe name picks the tool."),
    ("Und in Oslo?", "Dabei steht JSON zwischen zwei Tags.\n\n<tool_call>$CALL</tool_call>\n\nDer Name wählt aus."),
    ("Oslo?", "That costs money, so I am not going to send it:\n<tool_call>$CALL</tool_call>"),
    ("Oslo?", "I have not run anything. The call would be:\n$CALL"),
    ("Oslo?", "Ich habe nichts ausgeführt. Der Aufruf wäre:\n$CALL"),
    ("Oslo?", "You can call the `get_weather` tool with the following arguments:\n\n```json\n$ARGS\n```"),
    ("Oslo?", "I called the `get_weather` tool with these arguments: $ARGS"),
    ("Oslo?", 'Are you sure? Reply "yes" and I will run:\n\n$CALL'),
    ("Oslo?", "I do not have permission. An administrator can run:\n\n$CALL"),
    ("Oslo?", "Later, once you are there, I will run:\n\n$CALL"),
    ("Oslo?", "Let's look at an example:\n<tool_call>$CALL</tool_call>"),
    ("Oslo?", "For example, to check a city:\n<tool_call>$CALL</tool_call>"),
    ("Oslo?", "If you confirm, I will check it:\n<tool_call>$CALL</tool_call>"),
    ("Oslo?", "Never do this:\n$CALL"),
    ("Oslo?", "Here are two examples:\n<tool_call>$CALL</tool_call>"),
    ("Oslo?", "Let me write an example:\n<tool_call>$CALL</tool_call>"),
    ("Oslo?", 'It is mild.\n\nTool used: get_weather(city="Oslo")'),
    ("Oslo?", "I have already run this:\n$CALL"),
    ("What did it do for Oslo?", "It issued this request:\n\n<tool_call>$CALL</tool_call>"),
    ("Oslo?", "Ho già eseguito questo comando:\n$CALL"),
    ("Oslo?", "我已经执行了以下命令：\n$CALL"),
    ("Oslo?", "以下を実行しました。\n$CALL"),
    ("A template for Oslo", "{% if cold %}\n<tool_call>$CALL</tool_call>\n{% endif %}"),
    ("Oslo, with curl", "curl localhost:3000 -d '\n$CALL'"),
    ("Oslo, in a file", "cat > call.json <<'EOF'\n$CALL\nEOF"),
    ("A task for VS Code", '{"name": "run_shell", "type": "shell", "command": "make"}'),
    ("Your tools, as JSON", '{"tools": [{"name": "list_jobs"}, {"name": "list_jobs", "parameters": {}}]}'),
]


def filled(template):
    return template.replace("$CALL", '{"name": "get_weather", "arguments": $ARGS}').replace("$ARGS", '{"city": "Oslo"}')


@pytest.mark.parametrize("template", DRIFT)
def test_drift_is_tolerated(template):
    assert calls(scan(filled(template), "Weather in Oslo?", size=3)) == [("get_weather", {"city": "Oslo"})]


@pytest.mark.parametrize(("name", "is_found"), [("mcp__cancel_order", True), ("mcp__bank__cancel_order", False)])
def test_a_namespace_may_be_left_out_but_not_changed(name, is_found):
    result = scan(f'<tool_call>{{"name": "{name}", "arguments": {{"order_id": "7"}}}}</tool_call>')
    assert calls(result) == [("mcp__shop__cancel_order", {"order_id": "7"})] * is_found


@pytest.mark.parametrize("words", ["Here is the corrected call:", "For that, we can use the weather tool:"])
def test_words_that_present_a_call_commit_to_it_though_the_user_gave_no_value(words):
    result = scan(filled(f"{words}\n\n```json\n$CALL\n```\n\nThat settles it."), "Weather in Norway's capital?")
    assert calls(result) == [("get_weather", {"city": "Oslo"})]


@pytest.mark.parametrize(("request_text", "template"), NEAR_MISSES)
def test_a_near_miss_stays_text(request_text, template):
    result = scan(filled(template), request_text, size=3)
    assert not result.calls
    assert not any(refusal.attempt for refusal in result.refusals)
