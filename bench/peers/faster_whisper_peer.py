"""faster-whisper with the weights of openai/whisper-base, as int8, greedy and on one thread.

Each line of input is JSON with a `path` to 16 kHz PCM16 and whether to give `word_times`. Each line of output has the
`text` and the `ms` that it took. The first argument is a folder to keep the converted model in.
"""

import json
import shutil
import sys
import time
from pathlib import Path

import numpy as np
from ctranslate2.specs import LayerSpec, WhisperSpec
from faster_whisper import WhisperModel
from huggingface_hub import hf_hub_download
from safetensors.numpy import load_file

REPOSITORY = "openai/whisper-base"


def read_json(name: str) -> dict:
    return json.loads(Path(hf_hub_download(REPOSITORY, name)).read_text())


class Weights:
    """Copies a checkpoint's tensors into CTranslate2's layers, which its own converter needs PyTorch for."""

    def __init__(self) -> None:
        tensors = load_file(hf_hub_download(REPOSITORY, "model.safetensors"))
        self.named = {name.removeprefix("model."): tensor for name, tensor in tensors.items()}

    def norm(self, layer: LayerSpec, name: str) -> None:
        layer.gamma, layer.beta = self.named[f"{name}.weight"], self.named[f"{name}.bias"]

    def linear(self, layer: LayerSpec, *names: str) -> None:
        weights = [self.named[f"{name}.weight"] for name in names]
        biases = [self.named.get(f"{name}.bias", np.zeros(len(w), "f")) for name, w in zip(names, weights, strict=True)]
        layer.weight, layer.bias = np.concatenate(weights), np.concatenate(biases)

    def attention(self, layer: LayerSpec, name: str, groups: list[list[str]]) -> None:
        for linear, group in zip(layer.linear, groups, strict=True):
            self.linear(linear, *(f"{name}.{part}_proj" for part in group))
        self.norm(layer.layer_norm, f"{name}_layer_norm")

    def stack(self, stack: LayerSpec, side: str) -> None:
        stack.position_encodings.encodings = self.named[f"{side}.embed_positions.weight"]
        self.norm(stack.layer_norm, f"{side}.layer_norm")
        for index, layer in enumerate(stack.layer):
            name = f"{side}.layers.{index}"
            self.attention(layer.self_attention, f"{name}.self_attn", [["q", "k", "v"], ["out"]])
            if side == "decoder":
                self.attention(layer.attention, f"{name}.encoder_attn", [["q"], ["k", "v"], ["out"]])
            self.linear(layer.ffn.linear_0, f"{name}.fc1")
            self.linear(layer.ffn.linear_1, f"{name}.fc2")
            self.norm(layer.ffn.layer_norm, f"{name}.final_layer_norm")


def convert(folder: Path) -> None:
    config, generation, tokenizer = (read_json(f"{name}.json") for name in ("config", "generation_config", "tokenizer"))
    shape = (config[f"{side}_{part}"] for side in ("encoder", "decoder") for part in ("layers", "attention_heads"))
    spec = WhisperSpec(*shape)
    weights = Weights()
    weights.stack(spec.encoder, "encoder")
    weights.stack(spec.decoder, "decoder")
    weights.linear(spec.encoder.conv1, "encoder.conv1")
    weights.linear(spec.encoder.conv2, "encoder.conv2")
    spec.decoder.embeddings.weight = spec.decoder.projection.weight = weights.named["decoder.embed_tokens.weight"]

    ids = tokenizer["model"]["vocab"] | {token["content"]: token["id"] for token in tokenizer["added_tokens"]}
    timestamps = [f"<|{step * 0.02:.2f}|>" for step in range(config["vocab_size"] - len(ids))]
    spec.register_vocabulary(sorted(ids, key=ids.get) + timestamps)
    spec.config.suppress_ids = generation["suppress_tokens"]
    spec.config.suppress_ids_begin = generation["begin_suppress_tokens"]
    spec.config.lang_ids = sorted(generation["lang_to_id"].values())
    spec.config.alignment_heads = generation["alignment_heads"]
    spec.validate()
    spec.optimize("int8")
    folder.mkdir(parents=True, exist_ok=True)
    spec.save(str(folder))
    shutil.copy(hf_hub_download(REPOSITORY, "tokenizer.json"), folder)


def main() -> None:
    folder = Path(sys.argv[1])
    if not (folder / "tokenizer.json").exists():
        convert(folder)
    model = WhisperModel(str(folder), compute_type="int8", cpu_threads=1)
    for line in sys.stdin:
        request = json.loads(line)
        samples = np.fromfile(request["path"], np.int16).astype(np.float32) / 32768
        started = time.perf_counter()
        segments, _ = model.transcribe(samples, language="en", beam_size=1, word_timestamps=request["word_times"])
        text = "".join(segment.text for segment in segments)
        print(json.dumps({"text": text, "ms": 1000 * (time.perf_counter() - started)}), flush=True)


main()
