"""Checks that a client in direct mode is sent to each shard's writer, also after a failover."""

import urllib.parse

from nodes import URL, Node, Site
from rest import PORT, Rest, signed
from services import wait_for

OWN_URL = f"{URL}-direct"
FEED = "dbs/farm/colls/sacks/docs"


def primaries(rest: Rest) -> list[str]:
    answer = rest.call("GET", f"addresses/?$resolveFor={FEED}", **signed("GET", FEED))
    uris = [one["physcialUri"] for one in answer.body["Addresss"] if one["isPrimary"]]
    return [urllib.parse.urlsplit(uri).netloc for uri in uris]


def check(site: Site) -> None:
    for node in site.running():
        node.end()
    site.run(f"cluster init {OWN_URL} --shards 3")
    three = [Node(site, len(site.nodes) + place, "Local", OWN_URL) for place in (1, 2, 3)]
    site.nodes += three
    for node in three:
        node.start("--tls", "--tls-name", node.host, "--advertise-direct", f"{node.host}:{PORT}")
    first = three[0]
    wait_for("a node answers", lambda: site.attempt(f"cluster status --node {first.name}")[0] == 0)
    site.settle()
    rest = Rest.over_tls(first.host, first.folder / "gateway/certificate.pem")
    rest.call("POST", "dbs", {"id": "farm"})
    definition = {"id": "sacks", "partitionKey": {"paths": ["/key"], "kind": "Hash", "version": 2}}
    rest.call("POST", "dbs/farm/colls", definition, x_ms_offer_throughput="18000")

    def names_the_writers() -> bool:
        writers = site.settle()
        # The first container's ranges are dealt in order.
        return primaries(rest) == [f"{writers[shard].host}:{PORT}" for shard in (1, 2, 3)]

    wait_for("each node writes a shard", lambda: len(set(primaries(rest))) == 3)
    wait_for("the addresses are the writers'", names_the_writers)
    three[1].end()
    wait_for("the addresses follow a failover", names_the_writers)
    print("direct mode is given each shard's writer")
