//! Drives the gateway with Microsoft's Rust SDK, which speaks HTTP/2 and sends binary JSON.

mod farm;

use std::num::NonZeroU32;
use std::ops::Range;

use azure_data_cosmos::feed::{ContinuationToken, QueryPageIterator};
use azure_data_cosmos::models::{ChangeFeedItem, ChangeFeedOperationType};
use azure_data_cosmos::options::{
    ChangeFeedMode, ChangeFeedOptions, ChangeFeedStartFrom, ConnectionPoolOptions,
    ItemWriteOptions, MaxItemCountHint, Precondition, QueryOptions, ServerCertificateValidation,
};
use azure_data_cosmos::{CosmosClient, CosmosRuntime, FeedScope, PartitionKey};
use futures::TryStreamExt;
use serde_json::{Value, json};
use tempfile::TempDir;

use farm::{Farm, Result, Server, routing};

const ALL: Range<usize> = 0..60;
const PAGE: MaxItemCountHint = MaxItemCountHint::Limit(NonZeroU32::new(4).unwrap());

/// Most sacks are from the east, so that a split cuts through that prefix. Weights repeat.
fn sack(n: usize) -> Value {
    let village = ["east", "east", "east", "eastern", "south"][n % 5];
    let (id, farmer) = (format!("{n:02}"), format!("farmer {}", n % 23));
    json!({"id": id, "village": village, "farmer": farmer, "kg": n * 7 % 20})
}

fn sacks(numbers: Range<usize>) -> Vec<Value> {
    numbers.map(sack).collect()
}

fn key(sack: &Value) -> PartitionKey {
    let level = |name: &str| sack[name].as_str().unwrap().to_owned();
    (level("village"), level("farmer")).into()
}

fn id(item: &Value) -> &str {
    item["id"].as_str().unwrap()
}

fn own(item: &Value) -> Value {
    let members = item.as_object().unwrap().clone().into_iter();
    members.filter(|(name, _)| !name.starts_with('_')).collect()
}

fn by_id<'a>(items: impl IntoIterator<Item = &'a Value>) -> Vec<Value> {
    let mut items: Vec<_> = items.into_iter().map(own).collect();
    items.sort_by(|a, b| id(a).cmp(id(b)));
    items
}

impl Farm {
    async fn put(&self, items: &[Value]) -> Result {
        for item in items {
            self.sacks
                .upsert_item(key(item), id(item), item, None)
                .await?;
        }
        Ok(())
    }

    async fn query(
        &self,
        sql: &str,
        scope: &FeedScope,
        token: Option<ContinuationToken>,
    ) -> Result<QueryPageIterator<Value>> {
        let mut options = QueryOptions::default().with_max_item_count(PAGE);
        options.feed.continuation_token = token;
        let rows = self.sacks.query_items(sql, scope.clone(), Some(options));
        Ok(rows.await?.into_pages())
    }

    /// Begins a query, upsets the server, and gives all rows three times: read on, resumed from a
    /// token, and asked for anew.
    async fn query_across(&mut self, sql: &str, scope: FeedScope) -> Result<[Vec<Value>; 3]> {
        let (mut pages, mut first) = (self.query(sql, &scope, None).await?, Vec::new());
        while first.len() < 7 {
            first.extend(pages.try_next().await?.ok_or("too few rows")?.into_items());
        }
        let token = pages.to_continuation_token()?;
        self.upset().await?;
        Ok([
            rest(first.clone(), pages).await?,
            rest(first, self.query(sql, &scope, Some(token)).await?).await?,
            rest(Vec::new(), self.query(sql, &scope, None).await?).await?,
        ])
    }

    /// All changes from `token` or the mode's earliest start, and the token for later ones.
    async fn changes(
        &self,
        mode: ChangeFeedMode,
        token: Option<ContinuationToken>,
    ) -> Result<(Vec<ChangeFeedItem<Value>>, Option<ContinuationToken>)> {
        let start = match mode {
            ChangeFeedMode::LatestVersion => ChangeFeedStartFrom::Beginning,
            _ => ChangeFeedStartFrom::Now,
        };
        let mut options = ChangeFeedOptions::default()
            .with_mode(mode)
            .with_max_item_count(PAGE);
        options.feed.continuation_token = token;
        let scope = FeedScope::full_container();
        let mut pages = self
            .sacks
            .query_change_feed(scope, start, Some(options))
            .await?;
        // The ranges take turns, so an empty page says only that one of them has caught up.
        let (mut found, mut empty_pages) = (Vec::new(), 0);
        while empty_pages < 20 {
            let page = pages
                .try_next()
                .await?
                .ok_or("the feed ended")?
                .into_items();
            empty_pages = if page.is_empty() { empty_pages + 1 } else { 0 };
            found.extend(page);
        }
        Ok((found, Some(pages.to_continuation_token()?)))
    }
}

async fn rest(mut rows: Vec<Value>, mut pages: QueryPageIterator<Value>) -> Result<Vec<Value>> {
    while let Some(page) = pages.try_next().await? {
        rows.extend(page.into_items());
    }
    Ok(rows)
}

#[tokio::test]
async fn a_client_connects_over_tls() -> Result {
    let dir = TempDir::new()?;
    let server = Server::start(&dir, &["--tls", "--listen", "127.0.0.1:0"])?;
    let pool = ConnectionPoolOptions::builder()
        .with_server_certificate_validation(ServerCertificateValidation::RequiredUnlessEmulator)
        .build()?;
    let runtime = CosmosRuntime::builder()
        .with_connection_pool(pool)
        .build()
        .await?;
    let client = CosmosClient::builder().with_runtime(runtime);
    let client = client.build(server.account()?, routing()).await?;
    client.create_database("farm", None).await?;
    assert!(
        client
            .create_database("farm", None)
            .await
            .unwrap_err()
            .status()
            .is_conflict()
    );
    Ok(())
}

#[tokio::test]
async fn an_item_lives_through_every_verb() -> Result {
    // Each form and width that the SDK's binary JSON has.
    let lengths = [0, 63, 64, 255, 256, 65_535, 65_536];
    let rice = json!({
        "id": "padi é+1", "village": "east", "farmer": "🌾",
        "scalars": [null, true, false, 0, 31, 32, -1, i64::MIN, u64::MAX, 0.1, -1.5e-300, "\"\\\n\0"],
        "strings": lengths.map(|length| json!({"text": "x".repeat(length)})),
        "arrays": lengths.map(|length| json!(["x".repeat(length)])),
        "empty": [[], {}],
    });
    let lighter = json!({"id": rice["id"], "village": "east", "farmer": "🌾", "kg": 1});
    Farm::across_upsets(async |farm| {
        farm.put(&sacks(ALL)).await?;
        let made = farm
            .sacks
            .create_item(key(&rice), id(&rice), &rice, None)
            .await?;
        farm.upset().await?;
        let sacks = &farm.sacks;
        let read = || sacks.read_item(key(&rice), id(&rice), None);
        assert_eq!(own(&read().await?.into_model()?), rice);
        let again = sacks.create_item(key(&rice), id(&rice), &rice, None).await;
        assert!(again.unwrap_err().status().is_conflict());

        let etag = made.headers().etag().ok_or("no etag")?.clone();
        let unchanged = ItemWriteOptions::default().with_precondition(Precondition::if_match(etag));
        let replace =
            || sacks.replace_item(key(&rice), id(&rice), &lighter, Some(unchanged.clone()));
        replace().await?;
        assert!(
            replace()
                .await
                .unwrap_err()
                .status()
                .is_precondition_failed()
        );
        assert_eq!(own(&read().await?.into_model()?), lighter);

        sacks.delete_item(key(&rice), id(&rice), None).await?;
        assert!(read().await.unwrap_err().status().is_not_found());
        Ok(())
    })
    .await
}

#[tokio::test]
async fn a_prefix_query_gives_its_own_items_once() -> Result {
    let east: Vec<_> = ALL
        .map(sack)
        .filter(|sack| sack["village"] == "east")
        .collect();
    Farm::across_upsets(async |farm| {
        farm.put(&sacks(ALL)).await?;
        for found in farm
            .query_across("SELECT * FROM c", FeedScope::partition("east"))
            .await?
        {
            assert_eq!(by_id(&found), east);
        }
        Ok(())
    })
    .await
}

#[tokio::test]
async fn order_by_merges_the_partitions() -> Result {
    for (direction, sign) in [("ASC", 1), ("DESC", -1)] {
        let sql = format!("SELECT * FROM c ORDER BY c.kg {direction}");
        Farm::across_upsets(async |farm| {
            farm.put(&sacks(ALL)).await?;
            for found in farm.query_across(&sql, FeedScope::full_container()).await? {
                assert!(found.is_sorted_by_key(|sack| sign * sack["kg"].as_i64().unwrap()));
                assert_eq!(by_id(&found), sacks(ALL));
            }
            Ok(())
        })
        .await?;
    }
    Ok(())
}

#[tokio::test]
async fn the_change_feed_resumes() -> Result {
    let mode = ChangeFeedMode::LatestVersion;
    let items = |changes: Vec<ChangeFeedItem<Value>>| {
        by_id(changes.iter().map(|change| change.current().unwrap()))
    };
    let mut emptied = sack(0);
    emptied["kg"] = json!(-1);
    Farm::across_upsets(async |farm| {
        farm.put(&sacks(0..30)).await?;
        let (found, token) = farm.changes(mode, None).await?;
        assert_eq!(items(found), sacks(0..30));
        farm.put(&sacks(30..45)).await?;
        farm.upset().await?;
        farm.put(&[sacks(45..60), vec![emptied.clone()]].concat())
            .await?;
        let (found, token) = farm.changes(mode, token).await?;
        assert_eq!(
            items(found),
            [vec![emptied.clone()], sacks(30..60)].concat()
        );
        assert!(farm.changes(mode, token).await?.0.is_empty());
        Ok(())
    })
    .await
}

#[tokio::test]
async fn the_feed_of_all_versions_resumes() -> Result {
    use ChangeFeedOperationType::{Create, Delete, Replace};
    let (mode, first) = (ChangeFeedMode::AllVersionsAndDeletes, sack(0));
    Farm::across_upsets(async |farm| {
        farm.put(&sacks(1..60)).await?;
        let (_, token) = farm.changes(mode, None).await?;
        farm.put(&[first.clone(), first.clone()]).await?;
        farm.upset().await?;
        farm.sacks
            .delete_item(key(&first), id(&first), None)
            .await?;
        let (found, _) = farm.changes(mode, token).await?;
        let kinds: Vec<_> = found.iter().map(ChangeFeedItem::operation_type).collect();
        assert_eq!(kinds, [Create, Replace, Delete].map(Some));
        assert_eq!(found[0].current().map(own).as_ref(), Some(&first));
        Ok(())
    })
    .await
}
