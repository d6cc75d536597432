import pytest

from callmend.adapters.engines.evidence import Evidence, prompting_for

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
        ("DeepSeek-R1-Distill-Qwen-14B", "deepseek"),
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
        ("gemma3", {"<tool_call>"}, {"json"}, "mistral", "gemma", [METADATA]),
        ("llama", {"<tool_call>"}, {"json"}, "mistral", "hermes", [TOKENIZER]),
        ("llama", {"<|im_start|>", "<repo_name>"}, set(), "mine", "smollm2", [TOKENIZER]),
        ("", {"<|im_start|>"}, {"json"}, "mistral", "llama", [HABIT]),
        ("", set(), {"engine"}, "mistral", "mistral", [NAME]),
        ("granite", {"<|tool_call|>", "<|start_of_role|>"}, set(), "mine", "granite3", [METADATA, TOKENIZER]),
        ("granite", {"<tool_call>", "<|start_of_role|>"}, set(), "granite3", "hermes", [METADATA, TOKENIZER]),
        ("", set(), {"tool-call-tag"}, "phi4", "phi", [HABIT, NAME]),
    ],
)
def test_weaker_evidence_only_chooses_among_what_the_stronger_leaves(metadata, tokens, habit, name, form, sources):
    picked = prompting_for(Evidence(metadata, frozenset(tokens)), name, frozenset(habit))
    assert picked.form.name == form
    assert [source for source in (METADATA, TOKENIZER, HABIT, NAME) if source in picked.why] == sources


def test_tags_that_the_engine_would_consume_are_not_asked_for():
    assert prompting_for(Evidence("qwen3", hides_calls=True), "qwen3").form.name == "general"


def test_the_setting_outranks_all_evidence():
    picked = prompting_for(Evidence("qwen3", hides_calls=True), "qwen3", setting="mistral")
    assert (picked.form.name, "prompt_form" in picked.why) == ("mistral", True)
