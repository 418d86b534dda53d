"""Parakeet on one thread, as `stock`, `openvino` or `float32`, from the folder that parakeet_export.py wrote.

Each line of input is JSON with a `path` to 16 kHz PCM16. Each line of output has the `text` and the `ms` of CPU.
"""

import json
import sys
import time
from collections.abc import Callable
from pathlib import Path

import librosa
import numpy as np
import openvino
import sherpa_onnx
from threadpoolctl import threadpool_limits

BLANK = 8192
MAX_TOKENS_PER_FRAME = 10
State = list[tuple[np.ndarray, np.ndarray]]


def stock(folder: Path) -> Callable[[np.ndarray], str]:
    graphs = [str(folder / f"{part}.int8.onnx") for part in ("encoder", "decoder", "joiner")]
    tokens = str(folder / "tokens.txt")
    recognizer = sherpa_onnx.OfflineRecognizer.from_transducer(*graphs, tokens, model_type="nemo_transducer")

    def transcribe(samples: np.ndarray) -> str:
        stream = recognizer.create_stream()
        stream.accept_waveform(16000, samples)
        recognizer.decode_stream(stream)
        return stream.result.text

    return transcribe


def sigmoid(x: np.ndarray) -> np.ndarray:
    return 0.5 + 0.5 * np.tanh(0.5 * x)


class OnOpenVino:
    def __init__(self, folder: Path, encoder: str, **options: str) -> None:
        options |= {"INFERENCE_NUM_THREADS": "1", "NUM_STREAMS": "1", "ENABLE_CPU_PINNING": "NO"}
        self.encoder = openvino.Core().compile_model(folder / encoder, "CPU", options).create_infer_request()
        self.weights = dict(np.load(folder / "search.npz"))
        self.tokens = [line.split(" ")[0] for line in (folder / "tokens.txt").read_text().split("\n")]
        self.filters = librosa.filters.mel(sr=16000, n_fft=512, n_mels=128).T

    def features(self, samples: np.ndarray) -> np.ndarray:
        emphasized = np.pad(np.append(samples[0], samples[1:] - 0.97 * samples[:-1]), 256)
        frames = np.lib.stride_tricks.sliding_window_view(emphasized, 512)[::160][: len(samples) // 160]
        mels = np.log(np.abs(np.fft.rfft(frames * np.pad(np.hanning(400), 56))) ** 2 @ self.filters + 2**-24)
        return np.ascontiguousarray(((mels - mels.mean(0)) / (mels.std(0, ddof=1) + 1e-5)).T[None], np.float32)

    def linear(self, x: np.ndarray, name: str, suffix: str = "") -> np.ndarray:
        return x @ self.weights[f"{name}.weight{suffix}"].T + self.weights[f"{name}.bias{suffix}"]

    def predict(self, token: int, state: State) -> tuple[np.ndarray, State]:
        x, after = self.weights["decoder.embedding.weight"][token], []
        for n, (hidden, cell) in enumerate(state):
            gates = self.linear(x, "decoder.lstm", f"_ih_l{n}") + self.linear(hidden, "decoder.lstm", f"_hh_l{n}")
            enter, keep, new, leave = np.split(gates, 4)
            cell = sigmoid(keep) * cell + sigmoid(enter) * np.tanh(new)
            x = sigmoid(leave) * np.tanh(cell)
            after.append((x, cell))
        return self.linear(x, "decoder.decoder_projector"), after

    def __call__(self, samples: np.ndarray) -> str:
        features = self.features(samples)
        encoded = self.encoder.infer([features, np.array([features.shape[2]])])[0][0].T
        frames = self.linear(encoded, "encoder_projector")
        context, state = self.predict(BLANK, [(np.zeros(640, np.float32),) * 2] * 2)
        frame, in_frame, text = 0, 0, ""
        while frame < len(frames):
            scores = self.linear(np.maximum(frames[frame] + context, 0), "joint.head")
            token, skip = int(scores[: BLANK + 1].argmax()), int(scores[BLANK + 1 :].argmax())
            if token != BLANK:
                text += self.tokens[token]
                context, state = self.predict(token, state)
                in_frame += 1
            if skip or token == BLANK or in_frame == MAX_TOKENS_PER_FRAME:
                frame, in_frame = frame + max(skip, 1), 0
        return text.replace("▁", " ")


def main() -> None:
    kind, folder = sys.argv[1], Path(sys.argv[2])
    transcribe = {
        "stock": lambda: stock(folder),
        "openvino": lambda: OnOpenVino(folder, "openvino.xml"),
        "float32": lambda: OnOpenVino(folder, "float32/encoder.onnx", INFERENCE_PRECISION_HINT="f32"),
    }[kind]()
    threadpool_limits(1)
    for line in sys.stdin:
        samples = np.fromfile(json.loads(line)["path"], np.int16).astype(np.float32) / 32768
        started = time.process_time()
        text = transcribe(samples)
        print(json.dumps({"text": text, "ms": 1000 * (time.process_time() - started)}), flush=True)


main()
