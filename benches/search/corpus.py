"""Makes the search benchmarks' corpus: WordNet's glosses, embedded with all-MiniLM-L6-v2.

The cache gets passages.jsonl and queries.jsonl, and beside each a .f32 file that has 384
little-endian floats for each line, of length 1. Work is kept in chunks, so a run that is stopped
goes on where it was.
"""

import argparse
import json
import os
import random
import sys
import time
from collections.abc import Iterator
from pathlib import Path

import numpy as np
import onnxruntime  # type: ignore[import-untyped]
from huggingface_hub import hf_hub_download
from numpy.typing import NDArray
from tokenizers import Tokenizer

MODEL = "Xenova/all-MiniLM-L6-v2"
# With 8-bit weights, which embed several times as fast.
WEIGHTS = "onnx/model_quantized.onnx"
PARTS_OF_SPEECH = ("noun", "verb", "adj", "adv")
PASSAGES = 100_000
QUERIES = 1_000
SEED = 1
DIMENSIONS = 384
CHUNK_TEXTS = 2_000
BATCH_TEXTS = 16
EXIT_UNFINISHED = 3


def glosses(wordnet: Path) -> Iterator[str]:
    """Each set of synonyms as "word, word: definition; examples"."""
    for part in PARTS_OF_SPEECH:
        for line in (wordnet / f"data.{part}").read_text().splitlines():
            # The licence at the top is indented.
            if line.startswith(" "):
                continue
            head, _, gloss = line.partition(" | ")
            fields = head.split()
            words = fields[4 : 4 + 2 * int(fields[3], 16) : 2]
            names = ", ".join(word.partition("(")[0].replace("_", " ") for word in words)
            yield f"{names}: {gloss.strip()}"


class Embedder:
    def __init__(self, threads: int) -> None:
        self.tokenizer = Tokenizer.from_file(hf_hub_download(MODEL, "tokenizer.json")).compile()
        options = onnxruntime.SessionOptions()
        options.intra_op_num_threads = threads
        self.model = onnxruntime.InferenceSession(hf_hub_download(MODEL, WEIGHTS), options)

    def embed(self, texts: list[str]) -> NDArray[np.float32]:
        """Batches texts of like length, so that little of the work is on padding."""
        # The model's tokenizer cuts or pads every text to 128 tokens.
        encodings = [self.tokenizer.encode(text) for text in texts]
        ids = np.array([encoding.ids for encoding in encodings], dtype=np.int64)
        masks = np.array([encoding.attention_mask for encoding in encodings], dtype=np.int64)
        lengths = masks.sum(axis=1)
        sums = np.empty((len(texts), DIMENSIONS))
        for batch in np.array_split(np.argsort(lengths, kind="stable"), len(texts) // BATCH_TEXTS):
            length = lengths[batch].max()
            mask = masks[batch, :length]
            inputs = {
                "input_ids": ids[batch, :length],
                "attention_mask": mask,
                "token_type_ids": np.zeros_like(mask),
            }
            sums[batch] = (self.model.run(None, inputs)[0] * mask[:, :, None]).sum(axis=1)
        return np.asarray(sums / np.linalg.norm(sums, axis=1, keepdims=True), dtype="<f4")


def write_whole(path: Path, data: bytes) -> None:
    partial = path.with_suffix(".partial")
    partial.write_bytes(data)
    partial.replace(path)


def make(cache: Path, name: str, texts: list[str], embedder: Embedder, deadline: float) -> bool:
    """Writes one pair of files, or returns false at the deadline."""
    vectors = cache / f"{name}.f32"
    if vectors.exists():
        return True
    chunks = {start: cache / f"{name}-{start}.chunk" for start in range(0, len(texts), CHUNK_TEXTS)}
    for start, chunk in chunks.items():
        if chunk.exists():
            continue
        if time.monotonic() > deadline:
            print(f"{name}: {start:,} of {len(texts):,} are embedded; run again to go on")
            return False
        write_whole(chunk, embedder.embed(texts[start : start + CHUNK_TEXTS]).tobytes())
    lines = (json.dumps({"id": str(index), "text": text}) for index, text in enumerate(texts))
    write_whole(cache / f"{name}.jsonl", "".join(f"{line}\n" for line in lines).encode())
    write_whole(vectors, b"".join(chunk.read_bytes() for chunk in chunks.values()))
    for chunk in chunks.values():
        chunk.unlink()
    return True


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("wordnet", type=Path, nargs="?", default=Path("/usr/share/wordnet"))
    parser.add_argument("--threads", type=int, default=0, help="0 takes every core")
    parser.add_argument(
        "--seconds",
        type=float,
        default=float("inf"),
        help=f"begin no chunk after this long, and exit with {EXIT_UNFINISHED}",
    )
    arguments = parser.parse_args()
    if not (arguments.wordnet / "data.noun").exists():
        parser.error(f"{arguments.wordnet} has no data.noun; install Debian's wordnet-base")
    deadline = time.monotonic() + arguments.seconds

    cache = Path(os.environ.get("XDG_CACHE_HOME") or Path.home() / ".cache") / "lumbung/search"
    cache.mkdir(parents=True, exist_ok=True)
    texts = sorted(set(glosses(arguments.wordnet)))
    random.Random(SEED).shuffle(texts)
    embedder = Embedder(arguments.threads)
    for name, part in ("queries", texts[:QUERIES]), ("passages", texts[QUERIES:][:PASSAGES]):
        if not make(cache, name, part, embedder, deadline):
            sys.exit(EXIT_UNFINISHED)
    print(cache)


if __name__ == "__main__":
    main()
