"""Convert a dense Granite 4.0 checkpoint to a Q8_0 GGUF file, which `ollama create` cannot do.

Usage: convert_granite.py CHECKPOINT_FOLDER OUT.gguf. It runs in the rig's own Python, as the project has no use for
its libraries.
"""

import json
import sys
from pathlib import Path

import gguf
import ml_dtypes  # noqa: F401  (teaches numpy the checkpoint's bfloat16)
import numpy as np
from safetensors.numpy import load_file

Q8_0 = gguf.GGMLQuantizationType.Q8_0
RENAMED = {
    "attn_norm": "input_layernorm",
    "attn_v": "self_attn.v_proj",
    "attn_output": "self_attn.o_proj",
    "ffn_norm": "post_attention_layernorm",
    "ffn_down": "shared_mlp.output_linear",
}


def describe_model(writer, config):
    for add, key, kind in [
        (writer.add_block_count, "num_hidden_layers", int),
        (writer.add_context_length, "max_position_embeddings", int),
        (writer.add_embedding_length, "hidden_size", int),
        (writer.add_feed_forward_length, "shared_intermediate_size", int),
        (writer.add_head_count, "num_attention_heads", int),
        (writer.add_head_count_kv, "num_key_value_heads", int),
        (writer.add_bos_token_id, "bos_token_id", int),
        (writer.add_eos_token_id, "eos_token_id", int),
        (writer.add_rope_freq_base, "rope_theta", float),
        (writer.add_layer_norm_rms_eps, "rms_norm_eps", float),
        (writer.add_attention_scale, "attention_multiplier", float),
        (writer.add_embedding_scale, "embedding_multiplier", float),
        (writer.add_residual_scale, "residual_multiplier", float),
        (writer.add_logit_scale, "logits_scaling", float),
    ]:
        add(kind(config[key]))
    writer.add_file_type(gguf.LlamaFileType.MOSTLY_Q8_0)


def describe_tokenizer(writer, tokenizer):
    tokens = {number: (text, gguf.TokenType.NORMAL) for text, number in tokenizer["model"]["vocab"].items()}
    for added in tokenizer["added_tokens"]:
        kind = gguf.TokenType.CONTROL if added["special"] else gguf.TokenType.USER_DEFINED
        tokens[added["id"]] = (added["content"], kind)
    texts, kinds = zip(*(tokens[number] for number in sorted(tokens)), strict=True)
    writer.add_tokenizer_model("gpt2")
    writer.add_tokenizer_pre("dbrx")  # llama.cpp's name for the pattern that splits Granite's text
    writer.add_token_list(texts)
    writer.add_token_types(kinds)
    writer.add_token_merges([f"{left} {right}" for left, right in tokenizer["model"]["merges"]])
    writer.add_add_bos_token(False)


def interleaved(weights, heads):
    """The checkpoint rotates row i of a head with row i + half. GGUF rotates neighbouring rows."""
    first, second = np.split(np.arange(len(weights)).reshape(heads, -1), 2, axis=1)
    return weights[np.stack([first, second], axis=-1).ravel()]


def tensors(checkpoint, config):
    yield "token_embd", checkpoint["embed_tokens"]
    yield "output_norm", checkpoint["norm"]
    for number in range(config["num_hidden_layers"]):
        layer = f"layers.{number}."
        block = {name: checkpoint[layer + source] for name, source in RENAMED.items()}
        block["attn_q"] = interleaved(checkpoint[layer + "self_attn.q_proj"], config["num_attention_heads"])
        block["attn_k"] = interleaved(checkpoint[layer + "self_attn.k_proj"], config["num_key_value_heads"])
        block["ffn_gate"], block["ffn_up"] = np.split(checkpoint[layer + "shared_mlp.input_linear"], 2)
        yield from ((f"blk.{number}.{name}", weights) for name, weights in block.items())


def convert(folder, target):
    config = json.loads((folder / "config.json").read_bytes())
    checkpoint = {
        name.removeprefix("model.").removesuffix(".weight"): weights
        for name, weights in load_file(folder / "model.safetensors").items()
    }
    unfinished = target.with_suffix(".part")
    writer = gguf.GGUFWriter(unfinished, "granite")
    describe_model(writer, config)
    describe_tokenizer(writer, json.loads((folder / "tokenizer.json").read_bytes()))
    writer.add_chat_template((folder / "chat_template.jinja").read_text(encoding="utf-8"))
    for name, weights in tensors(checkpoint, config):
        exact = weights.astype(np.float32)
        if exact.ndim == 1:
            writer.add_tensor(f"{name}.weight", exact)
        else:
            writer.add_tensor(f"{name}.weight", gguf.quantize(exact, Q8_0), raw_dtype=Q8_0)
    writer.write_header_to_file()
    writer.write_kv_data_to_file()
    writer.write_tensors_to_file()
    writer.close()
    unfinished.replace(target)


if __name__ == "__main__":
    convert(*map(Path, sys.argv[1:]))
