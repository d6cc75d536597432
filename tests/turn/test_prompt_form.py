import pytest

from callmend.adapters.engines.evidence import Evidence, telling_tokens_in
from callmend.turn.prompt_form import prompting_for

METADATA, TOKENIZER, HABIT, NAME = "the engine's metadata", "its tokenizer", "its own calls", "its name"


@pytest.mark.parametrize(
    ("name", "form"),
    [
        ("qwen2.5-coder:7b", "hermes"),
        ("NousResearch/Hermes-3-Llama-3.1-8B", "hermes"),
        ("OpenHermes-2.5-Mistral-7B", "hermes"),
        ("granite-4.0-350m", "hermes"),
        ("SmolLM3-3B", "hermes"),
        ("granite3.3:2b", "granite3"),
        ("smollm2:1.7b", "smollm2"),
        ("deepseek-r1:8b", "deepseek"),
        ("DeepSeek-R1-Distill-Qwen-14B", "hermes"),
        ("DeepSeek-R1-0528-Qwen3-8B", "hermes"),
        ("qwen3:8b", "hermes"),
        ("Qwen3-8B", "hermes"),
        ("qwen3.5:9b", "qwen-xml"),
        ("Qwen3-Coder-30B-A3B", "qwen-xml"),
        ("gemma4:e4b", "gemma4"),
        ("ministral-3:8b", "mistral-args"),
        ("Ministral-3B", "mistral"),
        ("microsoft_Phi-4-mini-instruct-Q4_K_M.gguf", "phi"),
        ("devstral", "mistral"),
        ("gemma3:4b", "gemma"),
        ("Meta-Llama-3.1-8B-Instruct", "llama"),
        ("dolphin3", "general"),
        ("codellama:34b", "general"),
        ("codellama-34b", "general"),
        ("my-ollama-3", "general"),
        ("", "general"),
    ],
)
def test_a_name_tells_the_family(name, form):
    assert prompting_for(Evidence(), name).form.name == form


@pytest.mark.parametrize(
    ("metadata", "tokens", "habit", "name", "form", "sources"),
    [
        ("gemma3", None, {"json"}, "mistral", "gemma", [METADATA]),
        ("llama", {"<tool_call>"}, {"json"}, "mistral", "hermes", [TOKENIZER]),
        ("llama", {"<|im_start|>", "<repo_name>"}, set(), "mine", "smollm2", [TOKENIZER]),
        ("", None, {"json"}, "mistral", "llama", [HABIT]),
        ("", None, {"engine"}, "mistral", "mistral", [NAME]),
        ("granite", {"<|tool_call|>", "<|start_of_role|>"}, set(), "mine", "granite3", [TOKENIZER]),
        ("granite", {"<tool_call>", "<|start_of_role|>"}, set(), "granite3", "hermes", [TOKENIZER]),
        ("llama-3", {"<tool_call>", "<|start_header_id|>"}, set(), "qwen", "llama", [METADATA, TOKENIZER]),
        ("", None, {"tool-call-tag"}, "phi4", "phi", [HABIT, NAME]),
    ],
)
def test_weaker_evidence_only_chooses_among_what_the_stronger_leaves(metadata, tokens, habit, name, form, sources):
    picked = prompting_for(Evidence(metadata, tokens and frozenset(tokens)), name, frozenset(habit))
    assert picked.form.name == form
    assert [source for source in (METADATA, TOKENIZER, HABIT, NAME) if source in picked.why] == sources


MISTRAL_7B = ["[TOOL_CALLS]", "[INST]", "[/INST]", "</s>"]


@pytest.mark.parametrize(
    ("name", "metadata", "vocabulary", "form"),
    [
        ("deepseek-r1:8b", "qwen3, DeepSeek-R1-0528", ["<｜Assistant｜>", "<tool_call>"], "hermes"),
        ("deepseek-r1:70b", "llama, DeepSeek-R1", ["<｜Assistant｜>", "<|start_header_id|>"], "llama"),
        ("deepseek-r1:671b", "deepseek2", ["<｜Assistant｜>", "<｜tool▁calls▁begin｜>", "<｜tool▁sep｜>"], "deepseek"),
        ("deepseek-coder", "llama, deepseek-ai", ["<|EOT|>"], "general"),
        ("phi4:14b", "phi3, Phi 4", ["<|im_start|>", "<|im_sep|>"], "general"),
        ("phi4-mini", "phi3", ["<|tool|>", "<|tool_call|>", "<|/tool_call|>"], "phi"),
        ("mixtral:8x7b", "llama, Mixtral", ["<s>", "</s>"], "general"),
        ("mistral-small3.1", "mistral3", MISTRAL_7B, "mistral"),
        ("mine", "mistral3", [*MISTRAL_7B, "[ARGS]"], "mistral-args"),
        ("gemma3", "gemma3", ["<start_of_turn>"], "gemma"),
        ("mine", "", ["<|tool_call>", '<|"|>', "<|turn>", "<turn|>"], "gemma4"),
        ("mine", "qwen35", ["<tool_call>"], "qwen-xml"),
        ("qwen3-coder:30b", "qwen3moe", ["<tool_call>"], "qwen-xml"),
        ("mine", "", ["<tool_call>"], "hermes"),
    ],
)
def test_a_model_gets_no_form_whose_tokens_it_lacks_nor_that_of_an_ancestor(name, metadata, vocabulary, form):
    evidence = Evidence(metadata, telling_tokens_in(vocabulary))
    assert prompting_for(evidence, name).form.name == form


@pytest.mark.parametrize("vocabulary", [None, [], [None, {}], "text"])
def test_a_tokenizer_that_the_engine_does_not_show_rules_nothing_out(vocabulary):
    assert prompting_for(Evidence(tokens=telling_tokens_in(vocabulary)), "mixtral").form.name == "mistral"


def test_tags_that_the_engine_would_consume_are_not_asked_for():
    assert prompting_for(Evidence("qwen3", hides_calls=True), "qwen3").form.name == "general"


def test_the_setting_outranks_all_evidence():
    picked = prompting_for(Evidence("qwen3", hides_calls=True), "qwen3", setting="mistral")
    assert (picked.form.name, "prompt_form" in picked.why) == ("mistral", True)
