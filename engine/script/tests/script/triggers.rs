use lumbung_script::{Operation, run_post_trigger, run_pre_trigger};

use crate::host::{Memory, exception};

const ITEM: Option<&str> = Some(r#"{"id":"a","n":9007199254740993}"#);

fn pre(
    statements: &str,
    operation: Operation,
    item: Option<&str>,
) -> Result<Option<String>, lumbung_script::Error> {
    let source = format!("function () {{ var request = getContext().getRequest(); {statements} }}");
    run_pre_trigger(&mut Memory::new(), &source, operation, item).map(|output| output.body)
}

#[test]
fn a_pre_trigger_rewrites_the_item() {
    for statements in [
        "request.setBody({ id: request.getOperationType() })",
        "request.setValue('Body', '{\"id\":\"Upsert\"}')",
        "var item = request.getBody(); item.id = 'Upsert'; delete item.n",
    ] {
        assert_eq!(
            pre(statements, Operation::Upsert, ITEM).unwrap().unwrap(),
            r#"{"id":"Upsert"}"#
        );
    }
}

#[test]
fn an_unchanged_item_is_not_handed_back() {
    assert_eq!(
        pre(
            "request.setBody(request.getBody())",
            Operation::Create,
            ITEM
        ),
        Ok(None)
    );
    assert_eq!(
        pre(
            "if (request.getBody() !== undefined) throw 1",
            Operation::Delete,
            None
        ),
        Ok(None)
    );
}

#[test]
fn a_pre_trigger_has_no_response() {
    let thrown = exception(pre("getContext().getResponse()", Operation::Create, ITEM));
    assert_eq!(thrown.message, "Error: A pre-trigger has no response.");
}

#[test]
fn a_post_trigger_sees_both_bodies_and_writes_in_the_transaction() {
    let mut host = Memory::new();
    let source = "function () {
        __.createDocument(__.getSelfLink(), { id: __.request.getBody().id + __.response.getBody().id });
        __.response.setBody([__.response.getMaxResourceQuota(), __.response.getResourceQuotaCurrentUsage()]);
    }";
    let output = run_post_trigger(
        &mut host,
        source,
        Operation::Replace,
        ITEM,
        Some(r#"{"id":"b"}"#),
    );
    assert_eq!(
        output.unwrap().body.unwrap(),
        r#"["documentsCount=-1","documentsCount=1"]"#
    );
    assert!(host.items.contains_key("ab"));
}

#[test]
fn a_post_trigger_cannot_change_the_request() {
    let source = "function () { __.request.setBody({}); }";
    let result = run_post_trigger(&mut Memory::new(), source, Operation::Create, ITEM, ITEM);
    assert_eq!(exception(result).number, Some(403));
}
