use lumbung_sql::{Context, ErrorKind, JsonItem, Query, TextPosition};

use crate::support::{
    FARMS, cases, check_expressions, check_queries, context, refusal, run, run_in,
};

#[test]
fn operators_follow_the_rules_for_undefined() {
    check_expressions(
        r#"
        [false AND undefined, true OR undefined, NOT false] => [false,true,true]
        [true AND undefined, false OR 1, NOT 0, 1 + "1", 1 < "2", [1] < [2], undefined = 1] => []
        [1 = "1", 1 != null, 1 <> 1.0, {a: 1, b: [2]} = {b: [2], a: 1}] => [false,true,false,true]
        [undefined ?? 1, null ?? 1, 1 ? 2 : 3, false ? 1 : true ? 2 : 3] => [1,null,3,2]
        [2 IN (3, 2), 2 NOT IN ("2"), 2 IN (1 + 1, undefined), 2 IN (1, undefined)] => [true,true,true]
        [2 BETWEEN 2 AND 3, 1 BETWEEN 2 AND "z", 3 BETWEEN 2 AND "z"] => [true,false]
        {a: undefined, b: [1][1], c: {d: 1}["d"], e: [1][-1], f: [1][0.5]} => {"c":1}
        "#,
    );
}

#[test]
fn operators_bind_and_compute_as_documented() {
    check_expressions(
        r#"
        [1 + 2 * 3, 10 - 2 - 3, 7 / 2, -7 % 3, 1 | 2 & 3, 1 << 2 + 1, 1 < 2 = true] => [7,5,3.5,-1,3,8,true]
        [~5, -1 >>> 28, 4294967297 | 0, 2.9 | 0, 0xff, .5e1] => [-6,15,1,2,255,5]
        [9007199254740992 + 1, 18446744073709551615 - 1, -9223372036854775808] => [9007199254740993,18446744073709551614,-9223372036854775808]
        ['a' || "b" IN ("ab"), true OR false AND false] => [true,true]
        'it\'s \ud83d\ude00\n' -- a comment => "it's 😀\n"
        [IS_FINITE_NUMBER(1 / 0), NaN = NaN, NaN < 1] => [false,false,false]
        "#,
    );
}

#[test]
fn like_matches_wildcards_classes_and_escapes() {
    check_expressions(
        r#"
        ["padi" LIKE "p%i", "padi" LIKE "_a_i", "" LIKE "%", "aXbXc" LIKE "%X_", "é" LIKE "_"] => [true,true,true,true,true]
        ["padi" LIKE "P%", "padi" LIKE "pad", "pad" LIKE "pad_", "ab" LIKE "%a", 1 LIKE "%"] => [false,false,false,false]
        ["c" LIKE "[a-f]", "c" LIKE "[^a-f]", "%" LIKE "[%]", "[" LIKE "[[]", "-" LIKE "[a-]"] => [true,false,true,true,true]
        ["5%" LIKE "5!%" ESCAPE "!", "55" LIKE "5!%" ESCAPE "!", "a" NOT LIKE "b"] => [true,false,true]
        "#,
    );
}

#[test]
fn clauses_shape_the_result() {
    check_queries(
        r#"
        select f.id, f.at.x, f.kg + 1, f.no, 2 two from Farms f where f.id = "a" => [{"id":"a","x":1,"$1":31,"two":2}]
        SELECT VALUE c.isle FROM c => ["Bali","Java","Bali"]
        SELECT VALUE c.crops[1].n FROM c => ["taro"]
        SELECT * FROM c.at => [{"x":1},{"x":2}]
        SELECT VALUE at.x FROM c.at ORDER BY at.x DESC => [2,1]
        SELECT VALUE x.t FROM x IN c.crops => [2,1,5]
        SELECT VALUE [c.id, x.t, y.t] FROM c JOIN x IN c.crops JOIN y IN c.crops WHERE x.t >= y.t => [["a",2,2],["a",2,1],["a",1,1],["b",5,5]]
        SELECT DISTINCT c.isle FROM c => [{"isle":"Bali"},{"isle":"Java"},{}]
        SELECT DISTINCT TOP 2 VALUE c.kg FROM c ORDER BY c.kg DESC => [30,12.5]
        SELECT VALUE c.id FROM c ORDER BY c.isle, c.id DESC => ["d","c","a","b"]
        SELECT VALUE c.id FROM c ORDER BY c.kg DESC OFFSET 1 LIMIT 2 => ["a","b"]
        SELECT TOP 0 * FROM c => []
        SELECT 1 WHERE false => []
        "#,
    );
}

#[test]
fn aggregates_skip_undefined_and_mind_types() {
    check_queries(
        r#"
        SELECT COUNT(c) a, COUNT(c.isle) b, SUM(c.kg) s, MIN(c.kg) lo, MAX(c.kg) hi, MAX(c.at) o FROM c => [{"a":4,"b":3,"lo":null,"hi":30}]
        SELECT VALUE [COUNT(1), SUM(1), AVG(1), MIN(1), MAKELIST(1)] FROM c WHERE false => [[0,0,[]]]
        SELECT VALUE {n: COUNTIF(c.kg > 20) + 1, s: MAKESET(c.isle)} FROM c => [{"n":3,"s":["Bali","Java"]}]
        SELECT c.isle, AVG(c.kg) kg FROM c GROUP BY c.isle => [{},{"isle":"Bali","kg":30},{"isle":"Java","kg":12.5}]
        SELECT UPPER(x.n) n, SUM(x.t) t FROM c JOIN x IN c.crops GROUP BY x.n => [{"n":"RICE","t":7},{"n":"TARO","t":1}]
        SELECT DISTINCT VALUE COUNT(1) FROM c GROUP BY c.isle => [1,2]
        SELECT VALUE COUNT(1) FROM c WHERE false GROUP BY c.isle => []
        "#,
    );
}

#[test]
fn subqueries_see_the_enclosing_row() {
    check_queries(
        r#"
        SELECT VALUE (SELECT VALUE SUM(x.t) FROM x IN c.crops) FROM c => [3,5,0,0]
        SELECT VALUE c.id FROM c WHERE EXISTS(SELECT 1 FROM x IN c.crops WHERE x.t < 2) => ["a"]
        SELECT VALUE c.id FROM c WHERE ALL(SELECT 1 FROM x IN c.crops WHERE x.t > 1) => ["b","c","d"]
        SELECT VALUE c.id FROM c WHERE ALL(SELECT VALUE x.none FROM x IN c.crops WHERE x.t > 1) => ["b","c","d"]
        SELECT VALUE c.id FROM c WHERE ALL(SELECT VALUE COUNT(1) FROM x IN c.crops WHERE x.t > 1) => ["b","c","d"]
        SELECT VALUE [FIRST(SELECT VALUE x.t FROM x IN c.crops), LAST(SELECT VALUE x.t FROM x IN c.crops)] FROM c => [[2,1],[5,5],[],[]]
        SELECT VALUE y FROM c JOIN (SELECT VALUE x.t * 2 FROM x IN c.crops WHERE x.n = "rice") y => [4,10]
        SELECT VALUE y FROM c JOIN y IN (SELECT VALUE [x.t, 0] FROM x IN c.crops) => [2,0,1,0,5,0]
        SELECT VALUE (SELECT VALUE [c.isle, COUNT(1)] FROM x IN [1, 2]) FROM c GROUP BY c.isle => [[2],["Bali",2],["Java",2]]
        SELECT VALUE r.id FROM (SELECT * FROM c WHERE c.kg > 1) r ORDER BY r.id DESC => ["c","b","a"]
        "#,
    );
}

#[test]
fn a_subquery_in_from_groups_across_items() {
    check_queries(
        r#"
        SELECT VALUE COUNT(1) FROM (SELECT DISTINCT VALUE c.isle FROM c) => [2]
        SELECT VALUE g.isle FROM (SELECT c.isle, COUNT(1) n FROM c GROUP BY c.isle) g WHERE g.n > 1 => ["Bali"]
        SELECT VALUE MAX(n) FROM (SELECT DISTINCT VALUE g.n FROM (SELECT COUNT(1) n FROM c GROUP BY c.isle) g) n => [2]
        "#,
    );
}

#[test]
fn anything_can_be_sorted_by_unless_the_service_s_rules_hold() {
    let table = r#"
        SELECT VALUE c.id FROM c ORDER BY -c.kg, c.id DESC => ["d","c","a","b"]
        SELECT TOP 1 c.id AS name FROM c ORDER BY name DESC, name => [{"name":"d"}]
        SELECT x.n AS x FROM x IN c.crops WHERE x.t < 5 ORDER BY x.t, x => [{"x":"taro"},{"x":"rice"}]
        SELECT VALUE x.t FROM x IN c.crops ORDER BY x.t => [1,2,5]
        SELECT DISTINCT VALUE x.n FROM x IN c.crops ORDER BY x.t => ["taro","rice"]
        SELECT VALUE x FROM x IN [2, 3, 1, 2] ORDER BY x DESC => [3,2,2,1]
        SELECT VALUE c.isle FROM c GROUP BY c.isle ORDER BY c.isle DESC => ["Java","Bali"]
        SELECT VALUE c.isle FROM c GROUP BY c.isle ORDER BY SUM(c.kg) / COUNT(1) => ["Java","Bali"]
        SELECT TOP 1 c.isle, SUM(c.kg) AS kg FROM c GROUP BY c.isle ORDER BY kg DESC => [{"isle":"Bali","kg":60}]
        SELECT c.isle FROM c GROUP BY c.isle ORDER BY COUNT(1), c.isle OFFSET 1 LIMIT 1 => [{"isle":"Java"}]
        SELECT DISTINCT VALUE COUNT(1) FROM c GROUP BY c.isle ORDER BY COUNT(1) DESC => [2,1]
        SELECT VALUE {"i": c.isle} FROM c GROUP BY {"i": c.isle} ORDER BY MAX(c.id) => [{"i":"Java"},{"i":"Bali"},{}]
        SELECT VALUE COUNT(1) FROM c ORDER BY COUNT(1) => [4]
        SELECT TOP 1 * FROM (SELECT c.isle, COUNT(1) n FROM c GROUP BY c.isle) g ORDER BY g.n DESC => [{"isle":"Bali","n":2}]
        SELECT VALUE g.n FROM (SELECT COUNT(1) n FROM c GROUP BY c.isle) g GROUP BY g.n ORDER BY COUNT(1) => [2,1]
    "#;
    check_queries(table);
    let strictly = |text| {
        run_in(
            Context {
                strict: true,
                ..context()
            },
            text,
            &FARMS,
        )
    };
    for (text, _) in cases(table) {
        let planned = Query::prepare(text).unwrap().client_plan([]);
        for error in [strictly(text).unwrap_err(), planned.unwrap_err()] {
            assert!(error.to_string().contains("ORDER BY"), "{text}: {error}");
        }
    }
    let by_source = strictly("SELECT x FROM c.at.x x ORDER BY x DESC").unwrap();
    assert_eq!(by_source.to_string(), r#"[{"x":2},{"x":1}]"#);
}

#[test]
fn mistakes_are_named() {
    let table = r#"
        SELECT c.value FROM c => c["value"]
        SELECT id FROM c => `id` is not defined
        SELECT c.id, c.id FROM c => two results are named `id`
        SELECT 1 FROM c JOIN c IN c.crops => two sources are named `c`
        SELECT * FROM c JOIN x IN c.crops => SELECT * needs
        SELECT c.id, COUNT(1) FROM c => neither in GROUP BY
        SELECT 1 FROM c WHERE COUNT(1) > 0 => belongs in the SELECT clause
        SELECT * FROM c ORDER BY COUNT(1) => the ORDER BY of a GROUP BY
        SELECT c.isle FROM c GROUP BY c.isle ORDER BY c.kg => neither in GROUP BY
        SELECT DISTINCT COUNT(1) FROM c GROUP BY c.isle ORDER BY c.isle => only what is selected
        SELECT RAND() AS r FROM c ORDER BY r => RAND again
        SELECT * FROM c OFFSET 1 => expected `LIMIT`
        SELECT (SELECT TOP 1 1) => a subquery cannot have
        SELECT (SELECT x FROM x IN c.crops) FROM c => several rows
        SELECT LEFT("a") => LEFT takes 2 arguments, not 1
        SELECT NOPE(1) => not a built-in function
        SELECT "open => no closing
        SELECT "\d" => unknown escape
        SELECT 1x => malformed
        SELECT [1 / 0] => JSON cannot express
        SELECT REGEXMATCH("a", "(?=a") => regular expression
    "#;
    for (text, wanted) in cases(table) {
        let error = refusal(text);
        assert!(error.to_string().contains(wanted), "{text}: {error}");
        assert!(
            error.kind() == ErrorKind::Invalid && error.position().is_some(),
            "{text}"
        );
    }
    assert_eq!(
        refusal("SELECT HASH(c.a) FROM c").kind(),
        ErrorKind::Unsupported
    );
}

#[test]
fn errors_point_at_line_and_column() {
    let error = refusal("SELECT *\r\nFROM c WHERE 'é' = = 1");
    assert_eq!(
        error.position(),
        Some(TextPosition {
            line: 2,
            column: 20
        })
    );
    assert_eq!(
        error.to_string(),
        "line 2, column 20: expected an expression, found `=`; compare with a single ="
    );
}

#[test]
fn a_habit_from_another_sql_is_answered_with_what_to_write() {
    for (text, advice) in [
        ("SELECT COUNT(*) FROM c", "COUNT(1)"),
        ("delete from c", "delete or patch by that query"),
        ("SELECT c.* FROM c", "SELECT VALUE c"),
        ("SELECT * FROM c WHERE c.a == 1", "a single ="),
        ("SELECT COUNT(DISTINCT c.a) FROM c", "FROM (SELECT DISTINCT"),
        ("select * from c limit 3", "OFFSET 0 LIMIT n"),
        ("SELECT * FROM c WHERE c.a IS NULL", "IS_NULL"),
        ("SELECT c.a FROM c GROUP BY c.a HAVING true", "subquery"),
        ("SELECT * FROM c;", "without a semicolon"),
    ] {
        let error = Query::prepare(text).unwrap_err().to_string();
        assert!(error.contains(advice), "{error}");
    }
}

#[test]
fn a_byte_order_mark_is_ignored() {
    assert_eq!(run("\u{feff}SELECT 1\r\n"), run("SELECT 1"));
}

#[test]
fn one_prepared_query_runs_with_many_parameters() {
    let query = Query::prepare("SELECT TOP @n VALUE c.id FROM c WHERE c[@by] = @v ORDER BY c[@by]")
        .unwrap();
    assert_eq!(
        query.parameter_names().collect::<Vec<_>>(),
        ["@by", "@n", "@v"]
    );
    let ids = |n: i32, isle: &str| {
        let parameters = [
            ("@n", n.into()),
            ("@by", "isle".into()),
            ("@v", isle.into()),
        ];
        query.execute(parameters, context(), FARMS.map(JsonItem))
    };
    std::thread::scope(|scope| {
        scope.spawn(|| assert_eq!(ids(1, "Bali").unwrap(), ["a".into()]));
        assert_eq!(ids(9, "Java").unwrap(), ["b".into()]);
    });
    assert!(
        ids(-1, "Java")
            .unwrap_err()
            .to_string()
            .contains("not negative")
    );
    assert!(
        query
            .bind([], context())
            .err()
            .unwrap()
            .to_string()
            .contains("@by")
    );
}
