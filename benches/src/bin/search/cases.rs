//! The searches, and their timing.

use std::path::Path;
use std::time::Instant;

use anyhow::{Context, Result};
use lumbung::{Query, QueryBuilder, Store};
use serde::Deserialize;
use serde_json::{Map, Value, json};

use crate::load::passages;
use crate::workload::{self, Record};

const NEAREST: &str = "VectorDistance(c.embedding, @vector)";
const RELEVANT: &str = "FullTextScore(c.text, @terms)";

#[derive(Deserialize)]
struct Hit {
    id: String,
    #[expect(dead_code, reason = "reading it is part of the work that is timed")]
    distance: Option<f64>,
}

fn text_of(case: &str) -> Option<String> {
    let nearest = |filter| format!(", {NEAREST} AS distance FROM c {filter} ORDER BY {NEAREST}");
    let ranked = |filter, score| format!(" FROM c {filter} ORDER BY RANK {score}");
    let rest = match case {
        "all" => nearest(""),
        "tenth" => nearest("WHERE c.tenth = @tenth"),
        "thousandth" => nearest("WHERE c.thousandth = @thousandth"),
        "read" => format!(", c.text{}", nearest("")),
        "text" => ranked("", RELEVANT),
        "matching" => ranked("WHERE FullTextContainsAny(c.text, @terms)", RELEVANT),
        "hybrid" => ranked("", &format!("RRF({NEAREST}, {RELEVANT})")),
        _ => return None,
    };
    Some(format!("SELECT TOP 10 c.id{rest}"))
}

type Binder = fn(QueryBuilder<'static>, &str, &Record) -> QueryBuilder<'static>;

const PARAMETERS: [(&str, Binder); 4] = [
    ("@vector", |query, name, question| {
        query.parameter(name, &question.embedding)
    }),
    ("@tenth", |query, name, question| {
        query.parameter(name, question.tenth)
    }),
    ("@thousandth", |query, name, question| {
        query.parameter(name, question.thousandth)
    }),
    ("@terms", |query, name, question| {
        query.parameter(name, Vec::from_iter(question.text.split(' ')))
    }),
];

/// For each case, the ids that answer each question, and how long each pass over the questions took.
pub(crate) fn time(
    store: &Store,
    workload: &Path,
    cases: &[String],
    seconds: f64,
) -> Result<Value> {
    let container = passages(store)?;
    let questions = workload::read(workload, "questions")?.collect::<Result<Vec<_>>>()?;
    let mut report = Map::new();
    for case in cases {
        let text = text_of(case).with_context(|| format!("there is no case {case:?}"))?;
        let query = Query::prepare(&text)?;
        let parameters = Vec::from_iter(PARAMETERS.iter().filter(|(name, _)| text.contains(name)));
        let ask = |question| -> Result<Vec<String>> {
            let bound = (parameters.iter()).fold(container.query(&query), |query, (name, bind)| {
                bind(query, name, question)
            });
            Ok(bound.all::<Hit>()?.into_iter().map(|hit| hit.id).collect())
        };
        // The first pass warms the caches, as the peers' trials do.
        let answers = questions.iter().map(ask).collect::<Result<Vec<_>>>()?;
        let mut pass_seconds = Vec::new();
        while pass_seconds.iter().sum::<f64>() < seconds {
            let began = Instant::now();
            questions
                .iter()
                .try_for_each(|question| ask(question).map(drop))?;
            pass_seconds.push(began.elapsed().as_secs_f64());
        }
        let timing = json!({"answers": answers, "pass_seconds": pass_seconds});
        report.insert(case.clone(), timing);
    }
    Ok(report.into())
}
