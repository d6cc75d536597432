"""The built-in syntaxes, as data.

To add one, add a `Rule` to `BUILTIN`: a name, the head and the reader of a grammar, a sample and any markers that must
precede it. Then add the syntax to tests/parsers/syntaxes.py. If only its marker is new, add that to a list of markers.
docs/rules.md has an example of each.

Among rules with the same head, the first whose wrapper matches applies. The patterns here are joined into one by
`lexicon`, so they have no anchors, look-ahead, flags or back-references, and cannot be verbose.
"""

from .grammars import JOINT, braces, envelope, header, pairs, python, tagged, tags
from .grammars.tags import PREFIX, SUFFIX
from .reading import Rule

# <tool_call> and its variants: any namespace, separator, plural or bar, and a word such as "begin" after it.
_TAGS = (
    rf"<[|｜]?{PREFIX}(?i:(?:tool|function)s?(?:{JOINT}|-)?(?:call|use|request|code)s?)"
    rf"(?:{JOINT}section)?(?:{JOINT}(?:begin|start))?{SUFFIX}[|｜]?[>\n]"
    rf"(?:function<[|｜]tool{JOINT}sep[|｜]>|(?:functions)?:)?",
    rf"<{PREFIX}(?:calls?|tools?|function|invoke|action)>",
)
_TOKENS = (
    r"<\|(?:python_tag|python_start|START_ACTION|action_start|plugin|tools_prefix)\|>",
    r"function call<\|role_sep\|>",
    r"<(?:tool|function)_?call ",
    r"functools\[",
    r"✿FUNCTION✿:",
)
_BRACKETS = (
    rf"\[(?:(?i:(?:tool|function){JOINT}(?:calls?|request|use))|TOOL|FUNCTION|CALL|ACTION)\]\]?",
    r"\[(?:Calling (?:tool|function):?|[Tt]ool(?: [Cc]all)?:)",
)
_FENCES = (r"```(?:tool|function)s?(?:[_-]?(?:calls?|code|use))?\s",)
_MARKERS = _TAGS + _TOKENS + _BRACKETS + _FENCES

_CALL = '{"name": "get_weather", "arguments": {"city": "Paris"}}'
_ARGUMENTS = '{"city": "Paris"}'
_CODE = 'get_weather(city="Paris")'

BUILTIN = (
    # The name and the arguments in one object
    Rule("tool-call-tag", envelope.HEAD, envelope.read_marked, f"<tool_call>{_CALL}</tool_call>", _TAGS),
    Rule("bracket-marker", envelope.HEAD, envelope.read_marked, f"[TOOL_CALLS][{_CALL}]", _BRACKETS),
    Rule("token-json", envelope.HEAD, envelope.read_marked, f"<|python_tag|>{_CALL}", _TOKENS),
    Rule("tool-fence", envelope.HEAD, envelope.read_marked, f"```tool_call\n{_CALL}\n```", _FENCES),
    Rule("json", envelope.HEAD, envelope.read, _CALL, marked=False),
    # The name in a header
    Rule("react", header.REACT_HEAD, header.read_react, f"Action: get_weather\nAction Input: {_ARGUMENTS}"),
    Rule("gemma-braces", braces.HEAD, braces.read, '<|tool_call>call:get_weather{city:<|"|>Paris<|"|>}'),
    Rule(
        "recipient-header",
        header.HEAD,
        header.read,
        f"<|channel|>commentary to=functions.get_weather <|constrain|>json<|message|>{_ARGUMENTS}",
        (r"(?:assistant)?(?:commentary |analysis )?to= ?", r">>>"),
    ),
    Rule(
        "marked-header",
        header.HEAD,
        header.read,
        f"[TOOL_CALLS]get_weather[ARGS]{_ARGUMENTS}",
        (*_MARKERS, r"\[ARGS\]", rf"<[|｜](?:tool{JOINT}sep|tool_call_argument_begin|content_invoke_tool_json)[|｜]>"),
    ),
    Rule("name-json", header.HEAD, header.read, f"get_weather\n{_ARGUMENTS}", marked=False),
    Rule(
        "marked-labelled",
        header.LABELLED_HEAD,
        header.read,
        f'<tool_call>"name": "get_weather", "arguments": {_ARGUMENTS}}}</tool_call>',
        _MARKERS,
    ),
    Rule("labelled", header.LABELLED_HEAD, header.read, f"Tool: get_weather\nArguments: {_ARGUMENTS}", marked=False),
    Rule(
        "json-attribute", header.ATTRIBUTE_HEAD, header.read, f"""<function name="get_weather" args='{_ARGUMENTS}'/>"""
    ),
    Rule("name-json-pair", header.PAIR_HEAD, header.read, f'["get_weather", {_ARGUMENTS}]', marked=False),
    # An element for each argument
    Rule(
        "function-tag",
        tags.FUNCTION_HEAD,
        tagged.read,
        "<function=get_weather>\n<parameter=city>\nParis\n</parameter>\n</function>",
    ),
    Rule(
        "invoke-tag",
        tags.INVOKE_HEAD,
        tagged.read,
        '<invoke name="get_weather"><parameter name="city">Paris</parameter></invoke>',
    ),
    Rule(
        "invoke-stripped",
        tags.BARE_INVOKE_HEAD,
        tagged.read,
        'invoke name="get_weather">\nparameter name="city">Parisparameter>\ninvoke>',
    ),
    Rule(
        "open-close",
        tags.CHANNEL_HEAD,
        tagged.read,
        '<|open|>call tool="get_weather"<|sep|><|open|>argument key="city" type="string"<|sep|>Paris'
        "<|close|>argument<|sep|><|close|>call<|sep|>",
    ),
    Rule(
        "arg-key",
        tags.KEYED_HEAD,
        tagged.read_keyed,
        "<tool_call>get_weather<arg_key>city</arg_key><arg_value>Paris</arg_value></tool_call>",
        (*_TAGS, r"<arg_key>", r"<(?:name=|parameter=|parameter name=.)"),
    ),
    Rule(
        "name-tag",
        tags.NAMED_HEAD,
        tagged.read,
        f"<function><name>get_weather</name><arguments>{_ARGUMENTS}</arguments></function>",
        (*_TAGS, r"<use_mcp_tool>(?:\s*<server_name>[^<>]+</server_name>)?"),
    ),
    Rule(
        "tool-element",
        tags.ELEMENT_HEAD,
        tagged.read_element,
        "<get_weather><city>Paris</city></get_weather>",
        marked=False,
    ),
    Rule("tool-attributes", tags.ATTRIBUTES_HEAD, tagged.read_attributes, '<get_weather city="Paris"/>', marked=False),
    # Pseudo-code
    Rule("marked-python", python.HEAD, python.read, f"<|tool_call_start|>[{_CODE}]<|tool_call_end|>", _MARKERS),
    Rule("python-call", python.HEAD, python.read, _CODE, marked=False),
    Rule("key-value", python.PAIRS_HEAD, python.read_pairs, 'get_weather city="Paris"', marked=False),
    Rule("narrated", python.NARRATED_HEAD, python.read_narrated, "[tool_call: get_weather for city 'Paris']"),
    # A line for each argument
    Rule(
        "yaml",
        pairs.HEAD,
        pairs.read_yaml,
        "<tool_call>\nname: get_weather\narguments:\n  city: Paris\n</tool_call>",
        _MARKERS,
    ),
    Rule("name-lines", pairs.BARE_HEAD, pairs.read_yaml, "<tool_call>get_weather\ncity: Paris\n</tool_call>", _MARKERS),
)

# What may stand between the prose and a call, and is removed with the call. None of it is a marker.
LEAD_INS = (
    r"""\{\s*["'](?:tool|function)s?_?(?:call|use)s?["']:\s*\[""",  # {"tool_calls": [
    r"to=[\w.-]+(?:<\|message\|>)?<atem:function_calls>",
    r"(?<![\w,] )(?:Action|(?:[Tt]ool|[Ff]unction)s?[ _][Cc]alls?):\s",  # Tool call:
    r"(?<![\w,] )(?:return|await|CALL:?) ",
    r"(?:print|multi_tool_use\.parallel)\(",
    r"&lt;(?:tool|function)_calls?&gt;",
    r"(?<![^\n])\d\d?[.)] ",  # an item of a numbered list
    r"(?<![^\n])[-*] ",
    r"(?<![\s\S])(?:#{2,4} |\*\*)",  # a whole reply, as a heading or in bold
    r"<\|(?:start|start_header_id|im_start|channel)\|> ?(?:assistant|commentary|analysis)",
    r"<start_of_turn>model",
    r"<\?xml version=[^<>\n]{1,40}\?>",
    r"</[\w:｜]*(?:call|function)s?>|<tool_call\|>",  # left over from a call that the engine took
    r'(?<=call>)"',  # a call that is written as a string
    r"(?<=<tool_call>)[A-Z][a-z']* [^<>{}()=\n]+[.:!]",  # a sentence between the marker and its call
    r"\]<\]minimax\[>\[",
)
ASSIGNMENT = r"(?<![\w,.:] )(?:(?:const|let|var) )?\w++(?:, \w++)? = "  # result =
# These are tried last, as a head or a wrapper may begin the same way.
PUNCTUATION = (
    r"<\|(?:open|close)\|>\w+<\|sep\|>",
    r"<[|｜][^<>\s]+[|｜]>",
    r"<[\w -]+>",
    r"[\[({]{8,120}",  # a model in a loop
    r"[\[({`\ufeff]",
    r"""(?<![^\s\[({,])["']""",  # an opening quote
    r"(?<=\[)f'",
)
# What may follow a call, and is removed with it. A tag that ends the reasoning is not among these.
CLOSERS = (
    r"</(?![\w:|]*think)[^<>\n]{1,130}>",
    r"<\|close\|>(?!think)\w+<\|sep\|>",
    r"<\|?/?\w*(?:call|calls|_end|suffix)\|>",  # <|call|>
    r"<[|｜][\w▁]*(?:end|END_ACTION|eo[mt])[\w▁]*[|｜]>",  # <|eot_id|>
    r"<end_\w+>",
    rf"<[|｜]tool{JOINT}calls?{JOINT}end[|｜]>",
    r"/>|(?<=\})>(?!>)|&lt;/\w+&gt;",
    r"\[(?:/|END_)(?!THINK)[A-Za-z_]+\]",  # [/TOOL_CALLS]
    r"\]<\]minimax\[>\[",
    r"(?<=[)\]])\[(?:\d+|'[\w ]+')\]",  # a subscript
    r"""[\])}]|(?<=\S)["']|(?<=\S)`(?!`)|(?<=\S)\*\*(?! ?\d)""",  # a bracket, a quote, or the end of code or bold
)

# A code fence, with its language and up to two lines of comments.
FENCE = r"(?:```+|~~~+)(?:[\w+-]*+[ \t]*\r?\n(?:[ \t]*(?:#|//) [^\n]*\n){0,2}|json|python)?"
THOUGHT_STARTS = (
    r"<(?:\w+[:|])?think(?:ing)?(?::\w+)?>",
    r"\[THINK\]",
    r"◁think▷",
    r"<\|(?:START_THINKING\|>|inner_prefix\|>|channel>thought)",
)
THOUGHT_ENDS = (
    r"</(?:\w+[:|])?think\w*(?::\w+)?>",
    r"\[/THINK\]",
    r"◁/think▷",
    r"<(?:\|END_THINKING\|>|\|inner_suffix\|>|channel\|>|\|close\|>think<\|sep\|>|\|channel\|> ?final ?<\|message\|>)",
    r"assistantfinal",
)
# A reply that opens with one of these is a series of messages. If it makes a call, their frames are removed.
FRAME_STARTS = (
    r"<\|content_(?:text|thinking)\|>",
    r"<\|channel\|> ?\w+ ?<\|message\|>",
    r"to=\w+<\|message\|>",
    r"all\n",
)
