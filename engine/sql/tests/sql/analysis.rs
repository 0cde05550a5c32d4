use fastrand::Rng;
use lumbung_sql::{Analysis, Direction, Filter, JsonItem, Query, Step, Value, Window};

use crate::support::{cases, context, json};

fn analyze(text: &str) -> Analysis {
    let parameters = [
        ("@n", 2.into()),
        ("@name", "k".into()),
        ("@list", json("[2, 1, 2]")),
    ];
    let query = Query::prepare(text).unwrap();
    Analysis::of(&mut query.bind(parameters, context()).unwrap()).unwrap()
}

fn show(filter: &Filter) -> String {
    let path = |path: &[Step]| -> String {
        let step = |step: &Step| match step {
            Step::Member(name) => format!("/{name}"),
            Step::Element(position) => format!("/{position}"),
            Step::AnyElement => "/[]".to_owned(),
        };
        path.iter().map(step).collect()
    };
    let list = |parts: &[Filter], word| {
        format!(
            "({})",
            parts.iter().map(show).collect::<Vec<_>>().join(word)
        )
    };
    match filter {
        Filter::And(parts) => list(parts, " and "),
        Filter::Or(parts) => list(parts, " or "),
        Filter::Not(part) => format!("not {}", show(part)),
        Filter::Compare {
            path: at,
            comparison,
            value,
        } => format!("{} {comparison:?} {value}", path(at)),
        Filter::In { path: at, values } => {
            format!("{} in {}", path(at), Value::from_iter(values.clone()))
        }
        Filter::StartsWith { path: at, prefix } => format!("{} starts {prefix:?}", path(at)),
        Filter::Defined(at) => path(at),
        other => format!("{other:?}"),
    }
}

#[test]
fn filters_are_as_tight_as_the_query_allows() {
    let table = r#"
        c => exactly All
        c WHERE 1 = 2 OR c.a = undefined => exactly Nothing
        c WHERE c.a = 1 AND (@n + 1 < c[@name][0] AND c.b) => exactly (/a Equal 1 and /k/0 Greater 3 and /b Equal true)
        c WHERE c.a = 1 AND LENGTH(c.b) = 1 => /a Equal 1
        c WHERE c.a = 1 OR c.b = RAND() => Unknown
        c WHERE c.a != 1 => exactly (/a and not /a Equal 1)
        c WHERE NOT (c.a BETWEEN 1 AND 2) OR NOT IS_DEFINED(c.b) => exactly (/a Less 1 or /a Greater 2 or not /b)
        c WHERE c.a IN (@n, 1) AND ARRAY_CONTAINS(@list, c.b) => exactly (/a in [1,2] and /b in [1,2])
        c WHERE STARTSWITH(c.a, "x") AND c.b LIKE "y%" => exactly (/a starts "x" and /b starts "y")
        c WHERE c.a LIKE "x_z" AND STARTSWITH(c.b, "y", true) => /a starts "x"
        c WHERE ARRAY_CONTAINS(c.a, {k: 1}, true) => /a/[]/k Equal 1
        c WHERE EXISTS(SELECT VALUE x FROM x IN c.a WHERE x.k = 1) => exactly /a/[]/k Equal 1
        c WHERE NOT EXISTS(SELECT 1 FROM x IN c.a) => exactly not /a/[]
        c JOIN x IN c.a WHERE x.k = 1 AND x.v = 2 => (/a/[]/k Equal 1 and /a/[]/v Equal 2)
        c JOIN (SELECT VALUE x FROM x IN c.a WHERE x.k = 1) y WHERE y.v = 2 => (/a/[]/k Equal 1 and /a/[]/v Equal 2)
        c.a s WHERE s.k = 1 => exactly /a/k Equal 1
        (SELECT DISTINCT c.b FROM c WHERE c.a = 1) d WHERE d.b = 2 => exactly /a Equal 1
    "#;
    for (rows, wanted) in cases(table) {
        let analysis = analyze(&format!("SELECT 1 FROM {rows}"));
        let exactly = if analysis.filter_is_exact {
            "exactly "
        } else {
            ""
        };
        assert_eq!(
            format!("{exactly}{}", show(&analysis.filter)),
            wanted,
            "{rows}"
        );
    }
}

#[test]
fn order_and_window_are_reported_with_parameters_bound() {
    let analysis = analyze("SELECT * FROM c ORDER BY c[@name] DESC OFFSET @n LIMIT 5");
    assert_eq!(
        analysis.order_by,
        [(vec![Step::Member("k".into())], Direction::Descending)]
    );
    assert_eq!(
        analysis.window,
        Window {
            skip: 2,
            take: Some(5)
        }
    );
}

fn values_at<'v>(value: &'v Value, path: &[Step]) -> Vec<&'v Value> {
    let Some((step, rest)) = path.split_first() else {
        return vec![value];
    };
    let elements = value.as_array().unwrap_or_default();
    let next: Vec<_> = match step {
        Step::Member(name) => value
            .as_object()
            .and_then(|object| object.get(name))
            .into_iter()
            .collect(),
        Step::Element(position) => elements.get(*position).into_iter().collect(),
        Step::AnyElement => elements.iter().collect(),
    };
    next.into_iter()
        .flat_map(|value| values_at(value, rest))
        .collect()
}

/// What an index would answer.
fn holds(filter: &Filter, item: &Value) -> bool {
    let some = |path, test: &dyn Fn(&Value) -> bool| values_at(item, path).into_iter().any(test);
    match filter {
        Filter::All | Filter::Unknown => true,
        Filter::Nothing => false,
        Filter::And(parts) => parts.iter().all(|part| holds(part, item)),
        Filter::Or(parts) => parts.iter().any(|part| holds(part, item)),
        Filter::Not(part) => !holds(part, item),
        Filter::Compare {
            path,
            comparison,
            value,
        } => some(path, &|found| comparison.apply(found, value) == Some(true)),
        Filter::In { path, values } => some(path, &|found| values.contains(found)),
        Filter::StartsWith { path, prefix } => some(path, &|found| {
            found
                .as_str()
                .is_some_and(|text| text.starts_with(&**prefix))
        }),
        Filter::Defined(path) => some(path, &|_| true),
        Filter::Text(_) => panic!("no generated query searches text"),
    }
}

const SCALARS: [&str; 8] = [
    "null", "true", "false", "1", "2.0", r#""x""#, r#""xy""#, r#""y""#,
];

fn pick<'t>(random: &mut Rng, choices: &[&'t str]) -> &'t str {
    choices[random.usize(..choices.len())]
}

fn random_object(random: &mut Rng, depth: u32) -> String {
    let member =
        |name| (random.u8(..5) > 0).then(|| format!(r#""{name}":{}"#, random_value(random, depth)));
    format!(
        "{{{}}}",
        ["a", "b"]
            .into_iter()
            .filter_map(member)
            .collect::<Vec<_>>()
            .join(",")
    )
}

fn random_value(random: &mut Rng, depth: u32) -> String {
    match if depth == 0 { 9 } else { random.u8(..5) } {
        0 => random_object(random, depth - 1),
        1 | 2 => format!(
            "[{}]",
            (0..random.u8(..4))
                .map(|_| random_value(random, depth - 1))
                .collect::<Vec<_>>()
                .join(",")
        ),
        _ => pick(random, &SCALARS).to_owned(),
    }
}

/// A condition on `c` and, if `walking`, on `x`.
fn random_condition(random: &mut Rng, depth: u32, walking: bool) -> String {
    let paths = ["c.a", "c.b", "c.a.b", "c.b[0]", "x", "x", "x.a", "x.b"];
    let path = pick(random, &paths[..if walking { 8 } else { 4 }]);
    let [one, two] = [(); 2].map(|()| match random.u8(..12) {
        0 => pick(random, &["undefined", "NaN", "{}", "[]"]).to_owned(),
        1 => random_value(random, 1),
        _ => pick(random, &SCALARS).to_owned(),
    });
    let operator = pick(random, &["=", "!=", "<", "<=", ">", ">="]);
    let pattern = pick(random, &["x", "x%", "x_", "%y", "%"]);
    let choice = random.u8(..if depth == 0 { 13 } else { 30 });
    let mut inner = |walking| random_condition(random, depth - 1, walking);
    match choice {
        0 => format!("{path} {operator} {one}"),
        1 => format!("{one} {operator} {path}"),
        2 => format!("{path} IN ({one}, {two})"),
        3 => format!("{path} BETWEEN {one} AND {two}"),
        4 => format!("{path} LIKE '{pattern}'"),
        5 => format!("STARTSWITH({path}, {one}) OR STRINGEQUALS({path}, {two})"),
        6 => format!("ARRAY_CONTAINS({path}, {one})"),
        7 => format!("ARRAY_CONTAINS({path}, {{a: {one}}}, true)"),
        8 => format!("ARRAY_CONTAINS([{one}, {two}], {path})"),
        9 => format!("ARRAY_CONTAINS_ALL({path}, {one}, {two})"),
        10 => format!("IS_DEFINED({path})"),
        11 => format!("IS_NULL({path})"),
        12 => path.to_owned(),
        13..17 => format!("NOT ({})", inner(walking)),
        17..20 => format!("({}) AND ({})", inner(walking), inner(walking)),
        20..24 => format!("({}) OR ({})", inner(walking), inner(walking)),
        24 => format!("ALL(SELECT 1 FROM x IN {path} WHERE {})", inner(true)),
        25 => format!(
            "EXISTS(SELECT VALUE x.a FROM {path} x WHERE {})",
            inner(true)
        ),
        _ => format!(
            "EXISTS(SELECT VALUE x FROM x IN {path} WHERE {})",
            inner(true)
        ),
    }
}

#[test]
fn a_filter_never_loses_an_item_and_an_exact_one_adds_none() {
    let mut random = Rng::with_seed(5);
    let items: Vec<_> = (0..80).map(|_| random_object(&mut random, 2)).collect();
    let values: Vec<_> = items.iter().map(|item| json(item)).collect();
    let mut exact = 0;
    for _ in 0..2000 {
        let joins = [
            "",
            "",
            "JOIN x IN c.a",
            "JOIN c.b x",
            "JOIN y IN c.a JOIN x IN y",
            "JOIN (SELECT VALUE y FROM y IN c.b WHERE y != 1) x",
        ];
        let join = pick(&mut random, &joins);
        let text = format!(
            "SELECT 1 FROM c {join} WHERE {}",
            random_condition(&mut random, 3, !join.is_empty())
        );
        let query = Query::prepare(&text).unwrap();
        let analysis = Analysis::of(&mut query.bind([], context()).unwrap()).unwrap();
        exact += usize::from(analysis.filter_is_exact);
        for (item, value) in items.iter().zip(&values) {
            let rows = query.execute([], context(), [JsonItem(item)]).unwrap();
            let has_rows = !rows.is_empty();
            if has_rows || analysis.filter_is_exact {
                assert_eq!(
                    holds(&analysis.filter, value),
                    has_rows,
                    "{text} on {item}: {}",
                    show(&analysis.filter)
                );
            }
        }
    }
    assert!(exact > 400, "only {exact} filters were exact");
}
