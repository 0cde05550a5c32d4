use std::sync::atomic::{AtomicU32, Ordering::Relaxed};

use lumbung_sql::{Analysis, Context, ErrorKind, JsonItem, MemoryBudget, Query, Result};

use crate::support::{FARMS, context, json, refusal, run, run_in};

fn numbers(count: usize, separator: &str, each: impl Fn(usize) -> String) -> String {
    (0..count).map(each).collect::<Vec<_>>().join(separator)
}

fn joins(count: usize) -> String {
    numbers(count, " ", |n| format!("JOIN x{n} IN c.a"))
}

fn wide_item() -> [String; 1] {
    [format!(
        r#"{{"a":[{}]}}"#,
        numbers(100, ",", |n| n.to_string())
    )]
}

#[test]
fn any_nesting_runs_or_is_refused_on_a_small_stack() {
    let shapes = [
        ("(", ")"),
        ("[", "]"),
        ("{a: ", "}"),
        ("NOT ", ""),
        ("ABS(", ")"),
        ("", " + 1"),
        ("", ".a"),
        ("", " ?? 1"),
        ("", " != 1"),
        ("(", " + 1 + 1 + 1 + 1 + 1 + 1 + 1 + 1)"),
        ("true ? 1 : ", ""),
        ("1 IN (", ")"),
        ("1 BETWEEN 0 AND (", ")"),
        ("true AND (", ")"),
        ("c[", "]"),
        ("(SELECT ", ")"),
        ("(SELECT COUNT(1) WHERE ", ")"),
        ("EXISTS(SELECT 1 FROM x IN c.deep WHERE ", ")"),
        ("ALL(SELECT 1 WHERE ", ")"),
        ("(SELECT * FROM ", " x)"),
    ];
    let item = [format!(
        r#"{{"deep":{}{}}}"#,
        "[".repeat(127),
        "]".repeat(127)
    )];
    let attempt = move |(open, close): (&str, &str), depth| -> Result<()> {
        let nested = format!("{}c.deep{}", open.repeat(depth), close.repeat(depth));
        let query = Query::prepare(&format!(
            "SELECT VALUE {nested} FROM c WHERE ({nested}) ?? true"
        ))?;
        query.execute([], context(), item.iter().map(JsonItem))?;
        let query = Query::prepare(&format!("SELECT * FROM c WHERE {nested}"))?;
        Analysis::of(&mut query.bind([], context())?).map(drop)
    };
    // Half of a thread's default stack, which leaves the other half to the caller.
    let thread = std::thread::Builder::new()
        .stack_size(1 << 20)
        .spawn(move || {
            for shape in shapes {
                let (depth, error) = (1..)
                    .find_map(|depth| Some((depth, attempt(shape, depth).err()?)))
                    .unwrap();
                assert!(
                    depth > 10 && error.kind() == ErrorKind::Limit,
                    "{shape:?} at {depth}: {error}"
                );
                assert!(
                    attempt(shape, 5_000)
                        .unwrap_err()
                        .to_string()
                        .contains("levels deep")
                );
            }
        });
    thread.unwrap().join().unwrap();
}

#[test]
fn long_lists_add_no_depth() {
    let conditions = [
        numbers(10_000, " OR ", |n| format!("c.kg = {n}")),
        numbers(10_000, " AND ", |n| format!("c.kg > 20 - {n}")),
        format!("c.kg IN ({})", numbers(50_000, ",", |n| n.to_string())),
    ];
    for condition in conditions {
        let text = format!("SELECT VALUE c.id FROM c WHERE {condition}");
        assert_eq!(run(&text), json(r#"["a","c"]"#));
        let query = Query::prepare(&text).unwrap();
        let analysis = Analysis::of(&mut query.bind([], context()).unwrap());
        assert!(analysis.unwrap().filter_is_exact);
    }
}

#[test]
fn long_text_and_many_joins_are_refused() {
    assert_eq!(
        refusal(&format!("SELECT '{}'", "a".repeat(512 << 10))).kind(),
        ErrorKind::Limit
    );
    assert_eq!(run(&format!("SELECT 1 FROM c {}", joins(10))), json("[]"));
    assert!(
        refusal(&format!("SELECT 1 FROM c {}", joins(11)))
            .to_string()
            .contains("10 JOINs")
    );
}

#[test]
fn an_exploding_join_is_refused() {
    let text = format!("SELECT 1 FROM c {} WHERE CONTAINS(@long, 'b')", joins(10));
    let query = Query::prepare(&text).unwrap();
    let long = [("@long", "a".repeat(4096).into())];
    let error = query
        .execute(long, context(), wide_item().map(JsonItem))
        .unwrap_err();
    assert!(
        error.to_string().contains("too much work on one item"),
        "{error}"
    );
}

#[test]
fn exploding_values_are_refused_before_they_are_built() {
    let big = "REPLICATE('a', 10000)";
    let doubled = (0..28).fold("SELECT VALUE [1]".to_owned(), |inner, _| {
        format!("SELECT VALUE [x, x, x, x] FROM ({inner}) x")
    });
    for text in [
        format!("SELECT REPLACE(REPLACE({big}, 'a', 'aaaaaaaaaa'), 'a', {big})"),
        format!("SELECT STRINGJOIN(STRINGSPLIT(REPLACE({big}, 'a', 'aaaaa'), 'a'), {big})"),
        doubled,
    ] {
        assert!(
            refusal(&text).to_string().contains("memory limit"),
            "{text}"
        );
    }
}

#[test]
fn operators_keep_to_the_memory_limit_and_name_the_remedy() {
    let items: Vec<_> = (0..2000).map(|n| format!(r#"{{"n":{n}}}"#)).collect();
    let small = || Context {
        memory: MemoryBudget::new(20_000),
        ..context()
    };
    for (text, remedy) in [
        ("SELECT VALUE c.n FROM c ORDER BY c.n", "add TOP or LIMIT"),
        (
            "SELECT DISTINCT VALUE c.n FROM c OFFSET 2000 LIMIT 1",
            "select fewer properties",
        ),
        ("SELECT VALUE 1 FROM c GROUP BY c.n", "group by fewer"),
        (
            "SELECT VALUE MAKELIST(c.n) FROM c",
            "narrow the WHERE clause",
        ),
    ] {
        let error = run_in(small(), text, &items).unwrap_err();
        assert!(
            error.kind() == ErrorKind::Limit && error.to_string().contains(remedy),
            "{error}"
        );
    }
    let top = run_in(
        small(),
        "SELECT TOP 2 VALUE c.n FROM c ORDER BY c.n DESC",
        &items,
    );
    assert_eq!(top.unwrap(), json("[1999,1998]"));
}

#[test]
fn the_operators_of_a_query_share_one_memory_budget() {
    let items: Vec<_> = (0..100).map(|n| format!(r#"{{"n":{n}}}"#)).collect();
    let least_memory = |text: &str| {
        let budgets = (1..100).map(|kibibytes| MemoryBudget::new(kibibytes << 10));
        let mut budgets = budgets.filter(|memory| {
            let context = Context {
                memory: memory.clone(),
                ..context()
            };
            run_in(context, text, &items).is_ok()
        });
        let memory = budgets.next().unwrap();
        // All was given back, so the same budget serves again.
        run_in(
            Context {
                memory: memory.clone(),
                ..context()
            },
            text,
            &items,
        )
        .unwrap();
        memory.bytes_max()
    };
    let distinct = least_memory("SELECT DISTINCT VALUE c.n FROM c OFFSET 100 LIMIT 1");
    let results = least_memory("SELECT VALUE c.n FROM c");
    assert!(least_memory("SELECT DISTINCT VALUE c.n FROM c") > distinct.max(results));
}

#[test]
fn the_interrupt_is_polled_inside_one_item() {
    for text in [
        format!("SELECT 1 FROM c {} WHERE false", joins(9)),
        format!("SELECT COUNT(1) FROM c {}", joins(9)),
        format!(
            "SELECT EXISTS(SELECT 1 FROM c {} WHERE false) FROM c",
            joins(9)
        ),
        "SELECT REPLICATE('a', 3000) LIKE '%' || REPLICATE('a', 300) || 'b'".to_owned(),
    ] {
        let polls = AtomicU32::new(0);
        let interrupt = || polls.fetch_add(1, Relaxed) == 10;
        let error = run_in(
            Context {
                interrupt: Some(&interrupt),
                ..context()
            },
            &text,
            &wide_item(),
        );
        assert_eq!(
            (error.unwrap_err().kind(), polls.load(Relaxed)),
            (ErrorKind::Interrupted, 11),
            "{text}"
        );
    }
}

#[test]
fn mangled_queries_never_panic() {
    let seed = r#"SELECT DISTINCT c . id , { "k" : [ x , - 1e308 ] } , LEFT ( c . isle , 0x2 ) , ARRAY ( SELECT VALUE COUNT ( y ) FROM y IN c . crops GROUP BY y . n ) FROM c JOIN x IN c . crops WHERE NOT ( x . t BETWEEN 9223372036854775807 * 2 AND 'é' ) OR c [ "id" ] LIKE "[a-%" ORDER BY c . kg DESC OFFSET 0 LIMIT 9"#;
    let words: Vec<_> = seed.split(' ').collect();
    let mut random = fastrand::Rng::with_seed(1);
    let mut ran = 0;
    for _ in 0..3000 {
        let mut mangled = words.clone();
        for _ in 0..random.usize(1..3) {
            mangled[random.usize(..words.len())] = if random.bool() {
                ""
            } else {
                words[random.usize(..words.len())]
            };
        }
        let Ok(query) = Query::prepare(&mangled.join(" ")) else {
            continue;
        };
        let outcomes = [
            Analysis::of(&mut query.bind([], context()).unwrap()).is_ok(),
            query.client_plan([]).is_ok(),
            query.execute([], context(), FARMS.map(JsonItem)).is_ok(),
        ];
        ran += usize::from(outcomes == [true; 3]);
    }
    assert!(ran > 20, "only {ran} mangled queries ran");
}

#[test]
fn fuzzy_words_are_bounded() {
    let query = |count| {
        let words = numbers(count, " ", |n| format!("w{n}"));
        format!("SELECT VALUE FullTextContains('rice', {{term: '{words}', distance: 1}})")
    };
    assert_eq!(run(&query(64)), json("[false]"));
    assert!(refusal(&query(65)).to_string().contains("64 fuzzy words"));
}
