"""What every engine loads and is asked, and the exact answers."""

import json
import random
import re
from dataclasses import dataclass
from itertools import batched
from pathlib import Path

import numpy as np
from numpy.typing import NDArray

Vectors = NDArray[np.float32]
Answers = list[list[int]]

DIMENSIONS = 384
TOP = 10
TERMS_MAX = 6
# Passage n has n % m in each of these properties, and question n filters by the same value.
FILTERS = {"tenth": 10, "thousandth": 1000}
VECTOR_CASES = ["all", *FILTERS]
ADMIXTURE = 0.5
STOP_WORDS = frozenset(
    (Path(__file__).parents[2] / "engine/search/src/text/stop_words.txt").read_text().split()
)


def words_of(text: str) -> list[str]:
    """Without the stop words, which Lumbung drops by itself."""
    return [word for word in re.findall(r"\w+(?:'\w+)*", text.lower()) if word not in STOP_WORDS]


@dataclass
class Records:
    """Passages or questions. Their ids are their positions."""

    texts: list[str]
    vectors: Vectors

    @staticmethod
    def read(corpus: Path, name: str) -> "Records":
        with (corpus / f"{name}.jsonl").open() as lines:
            texts = [json.loads(line)["text"] for line in lines]
        return Records(texts, np.fromfile(corpus / f"{name}.f32", "<f4").reshape(-1, DIMENSIONS))

    def write(self, folder: Path, name: str) -> None:
        self.vectors.tofile(folder / f"{name}.f32")
        with (folder / f"{name}.jsonl").open("w") as lines:
            for number, text in enumerate(self.texts):
                filters = {name: number % modulus for name, modulus in FILTERS.items()}
                print(json.dumps({"id": str(number), "text": text, **filters}), file=lines)

    def multiplied(self, count: int) -> "Records":
        """Synthetic passages. Each is a real one, with part of another's vector added to its own."""
        rng = np.random.default_rng(1)
        bases, others = rng.integers(len(self.texts), size=(2, count))
        vectors = self.vectors[bases]
        vectors += ADMIXTURE * self.vectors[others]
        vectors /= np.linalg.norm(vectors, axis=1, keepdims=True)
        return Records([self.texts[base] for base in bases], vectors)


class Workload:
    def __init__(self, corpus: Path, synthetic_count: int | None) -> None:
        self.passages = Records.read(corpus, "passages")
        if synthetic_count:
            self.passages = self.passages.multiplied(synthetic_count)
        self.questions = Records.read(corpus, "queries")
        rng = random.Random(1)
        for number, text in enumerate(self.questions.texts):
            words = sorted(set(filter(str.isalpha, words_of(text))))
            terms = rng.sample(words, min(len(words), 1 + number % TERMS_MAX))
            self.questions.texts[number] = " ".join(terms)

    def write(self, folder: Path) -> None:
        self.passages.write(folder, "passages")
        self.questions.write(folder, "questions")

    def nearest(self, case: str) -> Answers:
        """By comparing every vector that passes the filter. All have length 1."""
        modulus = FILTERS.get(case, 1)
        answers: Answers = [[] for _ in self.questions.texts]
        for value in range(modulus):
            passing = self.passages.vectors[value::modulus]
            for numbers in batched(range(value, len(answers), modulus), 100):
                scores = self.questions.vectors[list(numbers)] @ passing.T
                for number, row in zip(numbers, scores):
                    best = np.argpartition(row, -TOP)[-TOP:]
                    answers[number] = (value + modulus * best).tolist()
        return answers


def overlap(answers: Answers, expected: Answers) -> float:
    """The share of the expected ids that were given, for as many questions as were answered."""
    pairs = list(zip(answers, expected))
    return sum(len({*given} & {*ids}) for given, ids in pairs) / sum(len(ids) for _, ids in pairs)
