"""Convert SmolLM2 from bfloat16 safetensors to an F16 GGUF with the given chat template.

llama.cpp's own converter is not in its conda package, and needs PyTorch.
"""

import argparse
import json
from collections.abc import Iterator
from pathlib import Path
from typing import Any

import gguf
import numpy as np
from numpy.typing import NDArray

Json = dict[str, Any]
Tensor = NDArray[np.float32]


def add_architecture(writer: gguf.GGUFWriter, config: Json) -> None:
    writer.add_block_count(config["num_hidden_layers"])
    writer.add_head_count(config["num_attention_heads"])
    writer.add_head_count_kv(config["num_key_value_heads"])
    writer.add_context_length(config["max_position_embeddings"])
    writer.add_embedding_length(config["hidden_size"])
    writer.add_feed_forward_length(config["intermediate_size"])
    writer.add_rope_freq_base(config["rope_theta"])
    writer.add_layer_norm_rms_eps(config["rms_norm_eps"])


def add_tokenizer(writer: gguf.GGUFWriter, config: Json, tokenizer: Json) -> None:
    ids: dict[str, int] = tokenizer["model"]["vocab"]
    special = {token["id"] for token in tokenizer["added_tokens"]}
    writer.add_tokenizer_model("gpt2")
    writer.add_tokenizer_pre("smollm")
    writer.add_token_list(sorted(ids, key=ids.__getitem__))
    writer.add_token_merges(tokenizer["model"]["merges"])
    writer.add_token_types(
        [gguf.TokenType.CONTROL if i in special else gguf.TokenType.NORMAL for i in range(len(ids))]
    )
    writer.add_bos_token_id(config["bos_token_id"])
    writer.add_eos_token_id(config["eos_token_id"])
    writer.add_add_bos_token(False)


def read_tensors(path: Path) -> Iterator[tuple[str, Tensor]]:
    """A safetensors file is a length, a JSON index of that length, then the data."""
    content = path.read_bytes()
    data_start = 8 + int.from_bytes(content[:8], "little")
    index: Json = json.loads(content[8:data_start])
    index.pop("__metadata__", None)
    for name, tensor in sorted(index.items()):
        start, end = tensor["data_offsets"]
        bfloat16 = np.frombuffer(content[data_start + start : data_start + end], "<u2")
        # A bfloat16 is the upper half of a float32.
        yield name, (bfloat16.astype("<u4") << 16).view("<f4").reshape(tensor["shape"])


def interleave_rotary_halves(weights: Tensor, heads: int) -> Tensor:
    """Transformers rotates a head's two halves against each other; llama.cpp, adjacent pairs."""
    return weights.reshape(heads, 2, -1, weights.shape[1]).swapaxes(1, 2).reshape(weights.shape)


def add_tensors(writer: gguf.GGUFWriter, config: Json, path: Path) -> None:
    names = gguf.get_tensor_name_map(gguf.MODEL_ARCH.LLAMA, config["num_hidden_layers"])
    for name, weights in read_tensors(path):
        if "q_proj" in name:
            weights = interleave_rotary_halves(weights, config["num_attention_heads"])
        elif "k_proj" in name:
            weights = interleave_rotary_halves(weights, config["num_key_value_heads"])
        gguf_name = names.get_name(name, try_suffixes=(".weight",))
        if gguf_name is None:
            raise ValueError(f"{name} is not a tensor of the Llama architecture")
        writer.add_tensor(gguf_name, weights.astype("<f2") if weights.ndim == 2 else weights)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("folder", type=Path, help="the downloaded model")
    parser.add_argument("template", type=Path, help="a Jinja chat template")
    parser.add_argument("output", type=Path)
    args = parser.parse_args()

    config = json.loads((args.folder / "config.json").read_bytes())
    tokenizer = json.loads((args.folder / "tokenizer.json").read_bytes())
    writer = gguf.GGUFWriter(args.output, "llama")
    add_architecture(writer, config)
    add_tokenizer(writer, config, tokenizer)
    writer.add_chat_template(args.template.read_text(encoding="utf-8"))
    add_tensors(writer, config, args.folder / "model.safetensors")
    writer.write_header_to_file()
    writer.write_kv_data_to_file()
    writer.write_tensors_to_file()
    writer.close()


if __name__ == "__main__":
    main()
