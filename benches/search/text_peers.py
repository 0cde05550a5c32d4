"""SQLite's FTS5 and tantivy. Each loads the passages, less the stop words, into an empty folder."""

import sqlite3
import time
from collections.abc import Iterator
from contextlib import closing, contextmanager
from functools import partial
from pathlib import Path

import tantivy  # type: ignore[import-not-found]

from timing import Ask, Peer, Setting
from workload import TOP, Workload, words_of


def texts_of(workload: Workload) -> list[tuple[int, str]]:
    return list(enumerate(" ".join(words_of(text)) for text in workload.passages.texts))


@contextmanager
def open_fts5(folder: Path, workload: Workload) -> Iterator[Peer]:
    """Without the texts themselves, merged into one segment, and mapped into memory."""
    texts = texts_of(workload)
    questions = [" OR ".join(text.split()) for text in workload.questions.texts]
    with closing(sqlite3.connect(folder / "passages.sqlite")) as connection:
        connection.executescript("""
            PRAGMA locking_mode = EXCLUSIVE;
            PRAGMA cache_size = -262144;
            PRAGMA mmap_size = 17179869184;
            CREATE VIRTUAL TABLE passages USING fts5(text, content = '', tokenize = porter)""")
        began = time.perf_counter()
        with connection:
            connection.executemany("INSERT INTO passages (rowid, text) VALUES (?, ?)", texts)
            connection.execute("INSERT INTO passages (passages) VALUES ('optimize')")
        load_seconds = time.perf_counter() - began

        def prepare(order: str) -> Ask:
            query = f"SELECT rowid FROM passages(?) ORDER BY {order} LIMIT {TOP}"
            return lambda number: [row[0] for row in connection.execute(query, [questions[number]])]

        orders = [Setting(f"by {by}", partial(prepare, by)) for by in ["rank", "bm25(passages)"]]
        yield Peer(load_seconds, lambda _: [orders])


@contextmanager
def open_tantivy(folder: Path, workload: Workload) -> Iterator[Peer]:
    """In one segment, with the ids in a column, and counting no matches, so that it can skip."""
    schema = tantivy.SchemaBuilder()
    schema.add_integer_field("id", fast=True)
    schema.add_text_field("text", tokenizer_name="en_stem")
    index = tantivy.Index(schema.build(), str(folder))
    documents = [tantivy.Document(id=number, text=text) for number, text in texts_of(workload)]
    began = time.perf_counter()
    writer = index.writer(heap_size=1 << 30, num_threads=1)
    for document in documents:
        writer.add_document(document)
    writer.commit()
    writer.wait_merging_threads()
    load_seconds = time.perf_counter() - began
    index.reload()
    searcher = index.searcher()
    # Its parser would take as long as the search.
    queries = [index.parse_query(text, ["text"]) for text in workload.questions.texts]

    def ask(number: int) -> list[int]:
        hits = searcher.search(queries[number], TOP, count=False).hits
        return list(searcher.fast_field_values("id", [address for _, address in hits]))

    yield Peer(load_seconds, lambda _: [[Setting("parsed beforehand", lambda: ask)]])
