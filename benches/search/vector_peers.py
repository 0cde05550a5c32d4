"""pgvector, LanceDB and hnswlib. Each loads the passages into an empty folder."""

import os
import struct
import subprocess
import tempfile
import time
from collections.abc import Iterator
from contextlib import contextmanager
from functools import partial
from pathlib import Path
from typing import Any

import hnswlib  # type: ignore[import-untyped]
import lancedb.index  # type: ignore[import-not-found]
import numpy as np
import psycopg  # type: ignore[import-not-found]
import pyarrow  # type: ignore[import-not-found]

from timing import Ask, Ladder, Peer, Setting
from workload import DIMENSIONS, FILTERS, TOP, Vectors, Workload

# The sizes of HNSW's search list that are tried, each about an eighth above the last.
LIST_SIZES = sorted({round(TOP * 1.125**step) for step in range(39)})
CORES = len(os.sched_getaffinity(0))
POSTGRES_SETTINGS = {
    "listen_addresses": "''",
    "shared_buffers": "2GB",
    "maintenance_work_mem": "2GB",
    "max_wal_size": "8GB",
    "wal_level": "minimal",
    "max_wal_senders": 0,
    # The leader works too.
    "max_parallel_maintenance_workers": CORES - 1,
    "jit": "off",
    "plan_cache_mode": "force_generic_plan",
}


@contextmanager
def postgres(programs: Path, folder: Path) -> Iterator[Any]:
    """A connection to a new server, over a Unix socket."""
    call = partial(subprocess.run, stdout=subprocess.DEVNULL, check=True)
    call([programs / "initdb", "--auth=trust", "--username=bench", "--no-locale", folder])
    with tempfile.TemporaryDirectory() as sockets:
        settings = POSTGRES_SETTINGS | {"unix_socket_directories": sockets}
        options = " ".join(f"-c {name}={value}" for name, value in settings.items())
        call([programs / "pg_ctl", "start", "-D", folder, "-l", folder / "log", "-o", options])
        try:
            with psycopg.connect(host=sockets, user="bench", dbname="postgres") as connection:
                connection.autocommit = True
                yield connection
        finally:
            call([programs / "pg_ctl", "stop", "-D", folder, "--mode=immediate"])


def binary_vector(vector: Vectors) -> bytes:
    return struct.pack(">hh", DIMENSIONS, 0) + vector.astype(">f4").tobytes()


def binary_copy(workload: Workload) -> bytes:
    parts = [b"PGCOPY\n\xff\r\n\0" + bytes(8)]
    for number, text in enumerate(workload.passages.texts):
        vector = workload.passages.vectors[number]
        numbers = [number, *(number % modulus for modulus in FILTERS.values())]
        fields = [*(n.to_bytes(4) for n in numbers), text.encode(), binary_vector(vector)]
        parts += [len(fields).to_bytes(2), *(len(field).to_bytes(4) + field for field in fields)]
    return b"".join([*parts, b"\xff\xff"])


@contextmanager
def open_pgvector(programs: Path, folder: Path, workload: Workload) -> Iterator[Peer]:
    """By the inner product, which for these vectors is the cosine and is quicker."""
    rows = binary_copy(workload)
    vectors = [binary_vector(vector) for vector in workload.questions.vectors]
    with postgres(programs, folder) as connection:
        connection.execute("CREATE EXTENSION vector")
        began = time.perf_counter()
        with connection.transaction():
            connection.execute(f"""
                CREATE TABLE passages (id int, tenth int, thousandth int, text text,
                    embedding vector({DIMENSIONS}) STORAGE PLAIN)""")
            with connection.cursor().copy("COPY passages FROM STDIN (FORMAT binary)") as copy:
                copy.write(rows)
        connection.execute("""
            ALTER TABLE passages ADD PRIMARY KEY (id);
            CREATE INDEX ON passages (tenth);
            CREATE INDEX ON passages (thousandth);
            CREATE INDEX ON passages USING hnsw (embedding vector_ip_ops)""")
        load_seconds = time.perf_counter() - began
        connection.execute("VACUUM ANALYZE passages")

        def prepare(case: str, list_size: int | None) -> Ask:
            """Without a list size it is exact: the sum keeps the planner from the graph."""
            where = f"WHERE {case} = $2" if case in FILTERS else ""
            distance = "embedding <#> $1" if list_size else "(embedding <#> $1) + 0"
            connection.execute(f"""
                DEALLOCATE ALL;
                SET hnsw.ef_search = {list_size or "DEFAULT"};
                SET hnsw.iterative_scan = {"relaxed_order" if where else "off"};
                SET enable_sort = {not list_size};
                PREPARE nearest (vector, int) AS
                    SELECT id, {distance} FROM passages {where} ORDER BY 2 LIMIT {TOP}""")

            def ask(number: int) -> list[int]:
                # Straight through libpq, which spares the driver's own time.
                values = [vectors[number], (number % FILTERS.get(case, 1)).to_bytes(4)]
                result = connection.pgconn.exec_prepared(b"nearest", values, [1, 1], 1)
                return [int.from_bytes(result.get_value(row, 0)) for row in range(result.ntuples)]

            return ask

        def ladders(case: str) -> list[Ladder]:
            exact = [Setting("B-tree, exact", partial(prepare, case, None))]
            graph = [Setting(f"ef_search {n}", partial(prepare, case, n)) for n in LIST_SIZES]
            return [exact, graph] if case in FILTERS else [graph]

        yield Peer(load_seconds, ladders)


@contextmanager
def open_lancedb(folder: Path, workload: Workload) -> Iterator[Peer]:
    """With IVF_HNSW_SQ, which answers sooner than IVF_RQ and IVF_SQ under each filter."""
    passages, numbers = workload.passages, np.arange(len(workload.passages.texts), dtype=np.int32)
    columns = {"id": numbers, "text": passages.texts}
    columns |= {name: numbers % modulus for name, modulus in FILTERS.items()}
    columns["vector"] = pyarrow.FixedSizeListArray.from_arrays(passages.vectors.ravel(), DIMENSIONS)
    rows = pyarrow.table(columns)
    began = time.perf_counter()
    table = lancedb.connect(folder).create_table("passages", rows)
    for name in FILTERS:
        table.create_index(name, config=lancedb.index.Bitmap())
    table.create_index("vector", config=lancedb.index.HnswSq(distance_type="dot"))
    load_seconds = time.perf_counter() - began

    def prepare(case: str, list_size: int | None, refine_factor: int | None = None) -> Ask:
        def ask(number: int) -> list[int]:
            query = table.search(workload.questions.vectors[number]).distance_type("dot")
            query = query.ef(list_size) if list_size else query.bypass_vector_index()
            if refine_factor:
                query = query.refine_factor(refine_factor)
            if case in FILTERS:
                query = query.where(f"{case} = {number % FILTERS[case]}", prefilter=True)
            return list(query.select(["id", "_distance"]).limit(TOP).to_arrow()["id"].to_pylist())

        return ask

    def ladders(case: str) -> list[Ladder]:
        plain = [Setting(f"ef {size}", partial(prepare, case, size)) for size in LIST_SIZES]
        refined = [
            Setting(f"ef {size}, refine_factor 2", partial(prepare, case, size, 2))
            for size in LIST_SIZES
            if size >= 2 * TOP
        ]
        exact = [Setting("bitmap, exact", partial(prepare, case, None))]
        return [plain, refined, exact] if case == "thousandth" else [plain, refined]

    yield Peer(load_seconds, ladders)


@contextmanager
def open_hnswlib(_: Path, workload: Workload) -> Iterator[Peer]:
    """It holds vectors alone, in memory alone, and has no properties to filter by."""
    index = hnswlib.Index("ip", DIMENSIONS)
    began = time.perf_counter()
    index.init_index(len(workload.passages.texts))
    index.add_items(workload.passages.vectors, num_threads=CORES)
    load_seconds = time.perf_counter() - began
    vectors = list(workload.questions.vectors)

    def prepare(list_size: int) -> Ask:
        index.set_ef(list_size)
        return lambda number: index.knn_query(vectors[number], TOP, 1)[0][0].tolist()

    graph = [Setting(f"ef {size}", partial(prepare, size)) for size in LIST_SIZES]
    yield Peer(load_seconds, lambda case: [graph] if case == "all" else [])
