use lumbung_sql::{
    Aggregate, ClientPlan, DistinctType, ErrorKind, Feature, ORDER_BY_FILTER_PLACEHOLDER, Query,
};

use crate::support::{cases, context, run, run_in};

fn plan(text: &str) -> ClientPlan {
    Query::prepare(text)
        .unwrap()
        .client_plan([("@n", 2.into())])
        .unwrap()
}

#[test]
fn a_plain_query_needs_no_plan() {
    let text = "SELECT * FROM c WHERE c.a = @unbound";
    assert!(!Query::prepare(text).unwrap().needs_merging());
    assert_eq!(plan(text), ClientPlan::default());
}

#[test]
fn rewritten_queries_run_and_give_the_shapes_that_clients_merge() {
    let table = r#"
        SELECT TOP 1 * FROM c ORDER BY c.isle => [{"orderByItems":[{}],"payload":{"id":"d","kg":null}}]
        SELECT VALUE f.at.x FROM Farms f ORDER BY f.kg DESC OFFSET 1 LIMIT 1 => [{"orderByItems":[{"item":30}],"payload":1},{"orderByItems":[{"item":12.5}],"payload":2}]
        SELECT c.id, 1 FROM c WHERE c.id = "b" OR false ORDER BY c.id => [{"orderByItems":[{"item":"b"}],"payload":{"id":"b","$1":1}}]
        SELECT DISTINCT VALUE c.id FROM c OFFSET 1 LIMIT @n => ["a","b","c"]
        SELECT VALUE AVG(x.t) FROM x IN c.crops => [[{"item":{"sum":8,"count":3}}]]
        SELECT VALUE MIN(c.no) FROM c => [[{"item2":{"count":0}}]]
        SELECT MAX(c.kg) hi, 1 one FROM c => [{"payload":{"hi":{"item":30,"item2":{"max":30,"count":4}},"one":1}}]
        SELECT TOP 1 c.kg, COUNT(c) FROM c WHERE c.kg > 20 GROUP BY c.kg => [{"groupByItems":[{"item":30}],"payload":{"kg":30,"$1":{"item":2}}}]
        SELECT VALUE COUNT(1) FROM c WHERE c.id = "d" GROUP BY c.isle => [{"groupByItems":[{}],"payload":[{"item":1}]}]
    "#;
    for (text, wanted) in cases(table) {
        let rewritten = plan(text)
            .rewritten_query
            .replace(ORDER_BY_FILTER_PLACEHOLDER, "true");
        assert_eq!(run(&rewritten).to_string(), wanted, "{rewritten}");
    }
}

#[test]
fn an_ordered_plan_names_its_terms_and_window() {
    let plan = plan("SELECT c.a FROM c ORDER BY c.a, c['b c'] DESC OFFSET @n LIMIT 3");
    assert_eq!(plan.order_by_expressions, ["c.a", r#"c["b c"]"#]);
    assert_eq!(format!("{:?}", plan.order_by), "[Ascending, Descending]");
    assert_eq!(
        (plan.top, plan.offset, plan.limit),
        (None, Some(2), Some(3))
    );
    assert_eq!(
        plan.features,
        [Feature::MultipleOrderBy, Feature::OffsetAndLimit]
    );
    assert!(plan.rewritten_query.starts_with("SELECT c._rid, "));
}

#[test]
fn ordered_rows_carry_the_rid_also_when_from_is_a_path() {
    let rewritten = plan("SELECT * FROM c.at c ORDER BY c.x").rewritten_query;
    let rewritten = rewritten.replace(ORDER_BY_FILTER_PLACEHOLDER, "true");
    let rows = run_in(context(), &rewritten, &[r#"{"at":{"x":1},"_rid":"r"}"#]).unwrap();
    assert_eq!(
        rows.to_string(),
        r#"[{"_rid":"r","orderByItems":[{"item":1}],"payload":{"x":1}}]"#
    );
}

#[test]
fn a_grouped_plan_maps_aliases_to_aggregates() {
    let plan = plan("SELECT c.a, SUM(c.b) total FROM c GROUP BY c.a");
    assert_eq!(
        plan.group_by_aliases,
        [("a".into(), None), ("total".into(), Some(Aggregate::Sum))]
    );
    assert_eq!(
        plan.features,
        [
            Feature::Aggregate,
            Feature::GroupBy,
            Feature::NonValueAggregate
        ]
    );
}

#[test]
fn distinct_is_ordered_only_where_duplicates_are_neighbours() {
    let distinct_type = |rest| plan(&format!("SELECT DISTINCT {rest}")).distinct_type;
    assert_eq!(
        distinct_type("c.b, c.a FROM c ORDER BY c.a, c.b, c.z"),
        DistinctType::Ordered
    );
    assert_eq!(
        distinct_type("c.b, c.a FROM c ORDER BY c.a"),
        DistinctType::Unordered
    );
    assert_eq!(
        distinct_type("VALUE c.b FROM c ORDER BY c.a"),
        DistinctType::Unordered
    );
}

#[test]
fn a_users_text_cannot_pass_for_the_placeholder() {
    let mark = ORDER_BY_FILTER_PLACEHOLDER;
    let text = format!("SELECT TOP 1 VALUE '\"{mark}' -- {mark}\n || '!' FROM c ORDER BY c.id");
    let rewritten = plan(&text).rewritten_query;
    assert_eq!(rewritten.matches(mark).count(), 1);
    assert!(
        run(&rewritten.replace(mark, "true"))
            .to_string()
            .contains(&format!("{mark}!"))
    );
}

#[test]
fn what_no_client_can_merge_is_refused() {
    for text in [
        "SELECT COUNT(1) + 1 FROM c",
        "SELECT MAX(d.a) FROM (SELECT DISTINCT c.a FROM c) d",
    ] {
        let error = Query::prepare(text).unwrap().client_plan([]).unwrap_err();
        assert_eq!(error.kind(), ErrorKind::Unsupported);
    }
}
