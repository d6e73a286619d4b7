"""Embeds the JSON list of texts on standard input with ONNX Runtime, for the embedding benchmark.

It does so in the usual way and in Handraise's, and prints the time and the embeddings of each.
"""

import json
import os
import sys
import time
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import numpy as np
import onnxruntime
from tokenizers import Padding, Tokenizer, Truncation

Embeddings = list[np.ndarray]
BATCH = 32
CORES = len(os.sched_getaffinity(0))


class Model:
    def __init__(self, folder: Path, threads: int) -> None:
        tokenizer = Tokenizer.from_file(str(folder / "tokenizer.json"))
        tokenizer.truncation, tokenizer.padding = Truncation(max_length=512), Padding()
        self.tokenizer = tokenizer.compile()
        options = onnxruntime.SessionOptions()
        options.intra_op_num_threads = threads
        self.session = onnxruntime.InferenceSession(folder / "onnx/model_quantized.onnx", options)

    def embed(self, texts: list[str]) -> Embeddings:
        encodings = self.tokenizer.encode_batch(texts)
        ids = np.array([encoding.ids for encoding in encodings])
        mask = np.array([encoding.attention_mask for encoding in encodings])
        inputs = {"input_ids": ids, "attention_mask": mask, "token_type_ids": np.zeros_like(ids)}
        tokens = self.session.run(None, inputs)[0]
        return list(np.einsum("btd,bt->bd", tokens, mask.astype(np.float32)))


def in_batches(model: Model, texts: list[str]) -> Embeddings:
    """Sorts by length, as sentence-transformers does, so that there is little padding."""
    ordered, found = sorted(texts, key=len), {}
    for start in range(0, len(ordered), BATCH):
        batch = ordered[start : start + BATCH]
        found.update(zip(batch, model.embed(batch), strict=True))
    return [found[text] for text in texts]


def one_on_each_core(model: Model, texts: list[str]) -> Embeddings:
    with ThreadPoolExecutor(CORES) as pool:
        return list(pool.map(lambda text: model.embed([text])[0], texts))


def measure(
    name: str, way: Callable[[Model, list[str]], Embeddings], model: Model, texts: list[str]
) -> dict[str, object]:
    way(model, texts[:CORES])
    started, cpu_before = time.perf_counter(), time.process_time()
    embeddings = way(model, texts)
    return {
        "engine": f"ONNX Runtime {onnxruntime.__version__}, {name}",
        "seconds": time.perf_counter() - started,
        "cpu_seconds": time.process_time() - cpu_before,
        "embeddings": [embedding.tolist() for embedding in embeddings],
    }


if __name__ == "__main__":
    folder, texts = Path(sys.argv[1]), json.load(sys.stdin)
    runs = [
        measure(f"batches of {BATCH}", in_batches, Model(folder, CORES), texts),
        measure("a text on each core", one_on_each_core, Model(folder, 1), texts),
    ]
    json.dump(runs, sys.stdout)
