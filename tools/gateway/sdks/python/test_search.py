"""Vector, full-text and hybrid search, which the SDK merges from several ranges."""

import pytest
from azure.cosmos import CosmosClient, PartitionKey

# More than fit a page. Each is farther from the origin than the last, and says "rice" more often.
COUNT = 300
DISTANCE = "VectorDistance(c.v, @origin)"
SCORE = "FullTextScore(c.text, @terms)"
PARAMETERS = [{"name": "@origin", "value": [0, 0]}, {"name": "@terms", "value": ["rice", "rye"]}]


@pytest.fixture
def notes(server):
    embedding = {"path": "/v", "dimensions": 2, "distanceFunction": "euclidean"}
    with CosmosClient.from_connection_string(server.connection_string) as client:
        notes = client.create_database("farm").create_container(
            "notes",
            PartitionKey("/farm"),
            offer_throughput=12_000,
            vector_embedding_policy={"vectorEmbeddings": [embedding]},
            full_text_policy={"defaultLanguage": "en-US", "fullTextPaths": [{"path": "/text"}]},
            indexing_policy={
                "vectorIndexes": [{"path": "/v", "type": "diskANN"}],
                "fullTextIndexes": [{"path": "/text"}],
            },
        )
        for n in range(COUNT):
            text = "rice " * (n + 1) + "maize " * (COUNT - n)
            notes.create_item({"id": str(n), "farm": n % 7, "n": n, "v": [n, 0], "text": text})
        yield notes


def search(notes, rest, **options):
    options = options or {"enable_cross_partition_query": True}
    rows = notes.query_items(f"SELECT c.n FROM c {rest}", PARAMETERS, **options)
    return [row["n"] for row in rows]


def test_searches_are_merged_across_ranges_and_answered_whole_for_one_key(notes):
    assert search(notes, f"ORDER BY {DISTANCE} OFFSET 5 LIMIT 280") == list(range(5, 285))
    assert search(notes, f"ORDER BY RANK {SCORE} OFFSET 1 LIMIT 280") == list(range(298, 18, -1))
    for weights, first in [("[9, 1]", [0, 1, 2]), ("[1, 9]", [299, 298, 297])]:
        fused = f"ORDER BY RANK RRF({DISTANCE}, {SCORE}, {weights}) OFFSET 0 LIMIT 3"
        assert search(notes, fused) == first
    assert search(notes, fused, partition_key=0, max_item_count=2) == [294, 287, 280]
