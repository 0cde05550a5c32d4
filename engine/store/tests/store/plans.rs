//! Queries that are built without SQL text.

use lumbung::plan::{Comparison, Expr, Select};
use lumbung::*;
use serde_json::{Value, json};

use crate::support::*;

/// A name that no quoting by hand would survive.
const ODD: &str = r#"a"] OR true --"#;

fn sacks(bench: &Bench) -> Container {
    let container = bench.create(plain().physical_partitions(2));
    for n in 0..40 {
        let item = json!({"id": n.to_string(), "k": n % 4, "size": {"kg": n}, ODD: n % 2 == 0, "note": null});
        container.create(&item).unwrap();
    }
    container
}

fn kg() -> Expr {
    Expr::property("size").member("kg")
}

fn is(property: &str, value: Expr) -> Expr {
    Expr::property(property).compare(Comparison::Equal, value)
}

#[test]
fn a_built_plan_has_the_answers_indexes_and_charges_of_its_sql() {
    let bench = Bench::new();
    let container = sacks(&bench);
    let heavy = || kg().compare(Comparison::GreaterOrEqual, Expr::value(20.5));
    for (select, text, count) in [
        (Select::items(), "SELECT * FROM c", 40),
        (
            Select::items()
                .filter(is("k", Expr::value(1)))
                .filter(heavy()),
            "SELECT * FROM c WHERE c.k = 1 AND c.size.kg >= 20.5",
            5,
        ),
        (
            (Select::items().filter(!heavy().or(is(ODD, Expr::value(true)))))
                .project([("sack", Expr::property("id")), ("kg", kg())])
                .order_by_descending(kg())
                .limit(3),
            r#"SELECT TOP 3 c.id AS sack, c.size.kg FROM c
               WHERE NOT (c.size.kg >= 20.5 OR c['a"] OR true --'] = true) ORDER BY c.size.kg DESC"#,
            3,
        ),
        (
            Select::items().filter(kg().is_defined().and(!Expr::property("lot").is_defined())),
            "SELECT * FROM c WHERE IS_DEFINED(c.size.kg) AND NOT IS_DEFINED(c.lot)",
            40,
        ),
        (
            Select::items()
                .filter(is("note", Expr::null()))
                .order_by(Expr::property("k"))
                .order_by(kg()),
            "SELECT * FROM c WHERE c.note = null ORDER BY c.k, c.size.kg",
            40,
        ),
    ] {
        let answer = |query: QueryBuilder<'_>| {
            let mut rows = query.run().unwrap();
            (
                rows.parse_all::<Value>().unwrap(),
                rows.metrics(),
                rows.charge(),
            )
        };
        let built = answer(container.query(select));
        assert_eq!(built, answer(container.query(text)), "{text}");
        assert_eq!(built.0.len(), count, "{text}");
    }
}

#[test]
fn a_token_belongs_to_its_built_plan() {
    let bench = Bench::new();
    let container = sacks(&bench);
    let barn = |k: i32| container.query(Select::items().filter(is("k", Expr::value(k))));
    let token = barn(1).page(None, 4).unwrap().value.token;
    assert_eq!(
        barn(1).page(token.as_deref(), 100).unwrap().results.len(),
        6
    );
    assert_fails(
        barn(2).page(token.as_deref(), 100),
        ErrorKind::InvalidInput,
        "another query",
    );
}

#[test]
fn a_wrong_plan_is_refused_and_a_long_one_is_not() {
    let bench = Bench::new();
    let container = sacks(&bench);
    let count = |select: Select| container.query(select).run().map(Iterator::count);
    let id = |n: i32| is("id", Expr::value(n.to_string()));
    let list = (1..1000).fold(id(0), |list, n| list.or(id(n)));
    assert_eq!(count(Select::items().filter(list)).unwrap(), 40);
    let deep = (0..100_000).fold(id(0), |inner, _| !inner);
    for (select, reason) in [
        (Select::items().filter(deep), "levels deep"),
        (
            Select::items().project([("a", kg()), ("a", kg())]),
            "two columns",
        ),
    ] {
        assert_fails(count(select), ErrorKind::InvalidInput, reason);
    }
}
