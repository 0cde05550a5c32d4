//! Items and queries from which the seeds are made.

/// Items with the partition key `/farm`, `/year` and distinct values at `/lot`.
pub const ITEMS: [&str; 4] = [
    r#"{"id":"rice","farm":"ubud","year":2026,"lot":7,"kg":40.5,"tags":["dry","red"],"ttl":3600}"#,
    r#"{"id":"corn","farm":"ubud","year":2026,"lot":{"a":[1,null]},"kg":-0,"bins":[{"n":1},{"n":2}]}"#,
    r#"{ "id": "t\u00e9h", "farm": true, "lot": "é\n", "_ts": 1, "kg": 18446744073709551615 }"#,
    r#"{"id":"soy","farm":null,"year":1e3,"sown":"2026-03-01T10:00:00Z","at":{"type":"Point","coordinates":[115.2,-8.5]}}"#,
];

/// Bodies for the Table API, which have every type between them.
pub const ENTITIES: [&str; 6] = [
    r#"{"PartitionKey":"0","RowKey":"0","a":2,"b":2.5,"id":true,"odata.etag":"","c":null}"#,
    r#"{"a@odata.type":"Edm.Int64","a":"9007199254740993","b":"-Infinity","b@odata.type":"Edm.Double"}"#,
    r#"{"a@odata.type":"Edm.Double","a":"NaN","b@odata.type":"Edm.DateTime","b":"2026-03-01T10:00:00Z"}"#,
    r#"{"a@odata.type":"Edm.Binary","a":"AP8=","b@odata.type":"Edm.Guid","b":"3bd67b28-2155-4caf-b492-207172d4f183"}"#,
    r#"{ "a": "it's \"t\u00e9h\"", "b": 3000000000, "$pk": -0.0 }"#,
    "{}",
];

/// Between them, these use every clause and every family of functions.
pub const QUERIES: [&str; 17] = [
    "SELECT TOP 2 VectorDistance(c.at.coordinates, [1, -2], true) AS d FROM c ORDER BY VectorDistance(c.at.coordinates, [1, -2])",
    "SELECT VALUE c.id FROM c WHERE FullTextContainsAny(c.id, 'red rice', {'term': 'rye', 'distance': 1})",
    "SELECT TOP 3 c.id FROM c ORDER BY RANK RRF(FullTextScore(c.id, 'rice'), VectorDistance(c.at.coordinates, [0, 1]), [2, 1])",
    "SELECT * FROM c WHERE c.farm = 'ubud' AND (c.kg > @p OR NOT IS_DEFINED(c.lot))",
    "SELECT TOP 3 c.id, c.kg * 2 % 7 AS x FROM c ORDER BY c.kg DESC",
    "SELECT DISTINCT VALUE t FROM c JOIN t IN c.tags WHERE t LIKE '_[a-r]%' ESCAPE '!'",
    "SELECT c.farm, COUNT(1) AS n, {'s': SUM(c.kg), 'm': [MAX(c.id)]} AS o FROM c GROUP BY c.farm",
    "SELECT VALUE c.id FROM c WHERE EXISTS(SELECT VALUE b FROM b IN c.bins WHERE b.n IN (1, 5))",
    "SELECT VALUE ARRAY(SELECT VALUE b.n << 2 FROM b IN c.bins) FROM c OFFSET 1 LIMIT 2",
    "SELECT VALUE c.kg BETWEEN 1 AND 50 ? c['id'] || 'x' : c.lot.a[0] ?? undefined FROM c",
    "SELECT VALUE [SUBSTRING(c.id, 1, 2), REPLICATE(c.id, 3), REGEXMATCH(c.id, '^r.+', 'i')] FROM c",
    "SELECT VALUE [ROUND(c.kg), POWER(c.kg, 2), INTADD(c.year, 1), NUMBERBIN(c.kg, 5)] FROM c",
    "SELECT VALUE [ARRAY_SLICE(c.tags, -1, 2), SETUNION(c.tags, [1]), OBJECTTOARRAY(c.at)] FROM c",
    "SELECT VALUE [DATETIMEADD('mm', 11, c.sown), DATETIMEBIN(c.sown, 'hh', 5)] FROM c",
    "SELECT VALUE ST_DISTANCE(c.at, {'type': 'Point', 'coordinates': [0, 0]}) FROM c",
    "SELECT VALUE STRINGTOOBJECT(TOSTRING(c)) FROM c WHERE STARTSWITH(c.id, 'R', true)",
    "SELECT VALUE AVG(x.kg) FROM (SELECT c.kg FROM c WHERE ARRAY_CONTAINS(c.tags, 'dry')) x",
];

/// The part of `input` before its first line break, and the part behind.
pub fn first_line(input: &[u8]) -> (&[u8], &[u8]) {
    let mut parts = input.splitn(2, |byte| *byte == b'\n');
    (
        parts.next().unwrap_or_default(),
        parts.next().unwrap_or_default(),
    )
}
