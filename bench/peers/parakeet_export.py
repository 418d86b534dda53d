"""Exports Parakeet for its rivals into the folder given: float32 ONNX, sherpa-onnx's int8 recipe, and OpenVINO's int8.

A second argument is a folder that already has the checkpoint.
"""

import json
import sys
from pathlib import Path

import numpy as np
import onnx
import openvino
import openvino.opset13 as ops
import torch
from huggingface_hub import snapshot_download
from onnxruntime.quantization import QuantType, quantize_dynamic
from transformers import AutoModelForTDT

REPOSITORY = "nvidia/parakeet-tdt-0.6b-v3"
REVISION = "541d1f99c6b0c3cd0b11a95167540bb8edefd82b"
SHERPA_METADATA = {
    "model_type": "EncDecRNNTBPEModel",
    "url": REPOSITORY,
    "vocab_size": "8192",
    "normalize_type": "per_feature",
    "pred_rnn_layers": "2",
    "pred_hidden": "640",
    "subsampling_factor": "8",
    "feat_dim": "128",
}


class Part(torch.nn.Module):
    def __init__(self, model: torch.nn.Module) -> None:
        super().__init__()
        self.model = model


class Encoder(Part):
    """It takes one utterance and so needs no masks, which makes it a little faster than NeMo's own export."""

    def forward(self, features: torch.Tensor, length: torch.Tensor) -> tuple[torch.Tensor, ...]:
        encoder = self.model.encoder
        x = encoder.subsampling(features.transpose(1, 2))
        positions = encoder.encode_positions(x)
        for layer in encoder.layers:
            x = layer(x, attention_mask=None, position_embeddings=positions)
        return x.transpose(1, 2), (length + 7) // 8


class Decoder(Part):
    def forward(self, token: torch.Tensor, length: torch.Tensor, *state: torch.Tensor) -> tuple[torch.Tensor, ...]:
        x, state = self.model.decoder.lstm(self.model.decoder.embedding(token), state)
        return x.transpose(1, 2), length + 0, *state


class Joiner(Part):
    def forward(self, audio: torch.Tensor, text: torch.Tensor) -> torch.Tensor:
        audio = self.model.encoder_projector(audio.transpose(1, 2)).unsqueeze(2)
        text = self.model.decoder.decoder_projector(text.transpose(1, 2)).unsqueeze(1)
        return self.model.joint.head(torch.relu(audio + text))


def export_float32(checkpoint: Path, folder: Path) -> None:
    model = AutoModelForTDT.from_pretrained(checkpoint, dtype=torch.float32, attn_implementation="eager").eval()
    token, state = torch.zeros(1, 1, dtype=torch.int32), torch.zeros(2, 1, 640)
    parts = {
        "encoder": (Encoder, {"features": torch.randn(1, 128, 100), "length": torch.tensor([100])}),
        "decoder": (Decoder, {"token": token, "length": token[0].clone(), "hidden": state, "cell": state.clone()}),
        "joiner": (Joiner, {"audio": torch.zeros(1, 1024, 1), "text": torch.zeros(1, 640, 1)}),
    }
    (folder / "float32").mkdir(parents=True, exist_ok=True)
    for name, (part, inputs) in parts.items():
        torch.onnx.export(
            part(model).eval(),
            tuple(inputs.values()),
            str(folder / f"float32/{name}.onnx"),
            input_names=list(inputs),
            dynamic_axes={"features": {2: "frames"}} if name == "encoder" else None,
            opset_version=17,
            dynamo=False,
        )
    search = {name: weight.numpy() for name, weight in model.state_dict().items() if not name.startswith("encoder.")}
    np.savez(folder / "search.npz", **search)


def export_stock(checkpoint: Path, folder: Path) -> None:
    """As sherpa-onnx publishes it: one scale for each tensor, with the convolutions quantized too."""
    for name in ("encoder", "decoder", "joiner"):
        kind = QuantType.QUInt8 if name == "encoder" else QuantType.QInt8
        quantize_dynamic(folder / f"float32/{name}.onnx", folder / f"{name}.int8.onnx", weight_type=kind)
    encoder = onnx.load(folder / "encoder.int8.onnx")
    onnx.helper.set_model_props(encoder, SHERPA_METADATA)
    onnx.save(encoder, folder / "encoder.int8.onnx")
    vocab = json.loads((checkpoint / "tokenizer.json").read_text())["model"]["vocab"]
    tokens = [*sorted(vocab, key=vocab.get), "<blk>"]
    (folder / "tokens.txt").write_text("".join(f"{token} {n}\n" for n, token in enumerate(tokens)))


def export_openvino(folder: Path) -> None:
    """Each matrix becomes uint8 by output channel, as NNCF's weight compression makes it."""
    model = openvino.Core().read_model(folder / "float32/encoder.onnx")
    for node in model.get_ordered_ops():
        weights = node.input_value(1).get_node() if node.get_type_name() == "MatMul" else None
        if weights is None or weights.get_type_name() != "Constant":
            continue
        rows = weights.data.T
        low, high = np.minimum(rows.min(1, keepdims=True), 0), np.maximum(rows.max(1, keepdims=True), 0)
        scale = np.maximum((high - low) / 255, 1e-12).astype(np.float32)
        zero = np.rint(-low / scale)
        levels, zeros = (
            ops.convert(ops.constant(np.ascontiguousarray(x.astype(np.uint8))), "f32")
            for x in (np.clip(np.rint(rows / scale) + zero, 0, 255), zero)
        )
        restored = ops.multiply(ops.subtract(levels, zeros), ops.constant(scale))
        node.output(0).replace(ops.matmul(node.input_value(0), restored, False, True).output(0))
    openvino.save_model(model, folder / "openvino.xml", compress_to_fp16=False)


def main() -> None:
    folder = Path(sys.argv[1]).resolve()
    files = ["*.json", "*.safetensors"]
    given = sys.argv[2] if len(sys.argv) > 2 else None
    checkpoint = Path(given or snapshot_download(REPOSITORY, revision=REVISION, allow_patterns=files))
    torch.set_grad_enabled(False)
    export_float32(checkpoint, folder)
    export_stock(checkpoint, folder)
    export_openvino(folder)


main()
