//! The continuation tokens of queries and scans. `docs/formats/token.md` has the bytes.
//!
//! A token holds a position in the data and no state of the store, so it outlives restarts and
//! splits. Positions are keys and sort values, so it is encrypted.

use base64::Engine;
use base64::engine::general_purpose::URL_SAFE_NO_PAD;
use lumbung_sql::{
    Analysis, Batch, Comparison, Continuation, Evaluator, Filter, JoinMark, PageEnd, Position,
    Progress, Query, Scan, ScanRequest, SortKey, Step, Value, Window, digest,
};
use serde::{Deserialize, Serialize};

use super::cipher::Cipher;
use super::plan::Plan;
use super::scan::ContainerScan;
use super::view::View;
use crate::catalog::ContainerState;
use crate::error::{Error, ErrorDetail, ErrorKind, Result};
use crate::item::Item;
use crate::read::{Bounds, Scope};
use crate::v1;

/// A token's first byte. Scans of format 1 had 1, the feed has 2, and queries of format 1 had 3.
const KIND: u8 = 4;
/// That byte, and the synthetic IV.
const OVERHEAD_BYTES: usize = 17;

#[derive(Serialize, Deserialize)]
pub(super) struct Token {
    /// `None` in a token of format 1.
    query_digest: Option<u64>,
    position: StoredPosition,
    skip: u64,
    take: Option<u64>,
    choice_digest: Option<u64>,
    join_mark: Option<JoinMark>,
}

#[derive(Serialize, Deserialize)]
enum StoredPosition {
    Key(Vec<u8>, u64),
    Sort(Vec<StoredValue>, u64, u64),
    Rank(Vec<StoredValue>, u64),
    /// For a page that ends between two results whose keys or sort values are long, and alike for
    /// longer than a token can hold. Either of their items gives the position again.
    Anchors(Vec<Anchor>),
}

#[derive(Serialize, Deserialize)]
enum StoredValue {
    Undefined,
    String(String),
    /// A NaN or an infinity, which a GROUP BY can compute and JSON cannot hold.
    NotFinite(f64),
    Json(Vec<u8>),
}

/// A position without its key or sort values, which an item holds for as long as they do not change.
#[derive(Serialize, Deserialize)]
struct Anchor {
    serial: u64,
    /// Of the key or the sort values.
    digest: u64,
    /// For a position in an ORDER BY: the number of its values, and its tiebreak.
    sort: Option<(usize, u64)>,
    place: u64,
}

impl Token {
    /// The first position in the gap at the page's end that fits `bytes_max`, or else its anchors.
    pub(super) fn encode(
        end: &PageEnd,
        query_digest: u64,
        bytes_max: usize,
        container: &ContainerState,
    ) -> Result<String> {
        let anchors =
            std::iter::once_with(|| Vec::from_iter(end.edges.iter().filter_map(Anchor::of)));
        let anchors = anchors.filter(|anchors| !anchors.is_empty());
        let positions = end
            .positions()
            .map(|position| StoredPosition::of(&position));
        for position in positions.chain(anchors.map(StoredPosition::Anchors)) {
            let token = Self {
                query_digest: Some(query_digest),
                position,
                skip: end.progress.window.skip,
                take: end.progress.window.take,
                choice_digest: end.progress.choice_digest,
                join_mark: end.progress.join_mark,
            };
            let plain = postcard::to_stdvec(&token).map_err(Error::internal)?;
            // Base64 makes four characters of three bytes.
            if OVERHEAD_BYTES + plain.len() <= bytes_max * 3 / 4 {
                let sealed = Cipher::of(container)?.encrypt(&plain)?;
                return Ok(URL_SAFE_NO_PAD.encode([&[KIND], sealed.as_slice()].concat()));
            }
        }
        Err(Error::invalid(
            "the page ends between two groups whose sort values are alike for longer than a continuation \
             token holds; order by shorter values, or read all results in one page or one run",
        ))
    }

    pub(super) fn decode(text: &str, container: &ContainerState) -> Result<Self> {
        let cipher = Cipher::of(container)?;
        let decode = || match URL_SAFE_NO_PAD.decode(text).ok()?.as_slice() {
            [KIND, sealed @ ..] => postcard::from_bytes(&cipher.decrypt(sealed)?).ok(),
            bytes => v1::Token::decode(bytes, container).map(Self::of_format_1),
        };
        decode().ok_or_else(|| {
            Error::invalid(
                "the continuation token is malformed, or comes from another container or store, from \
                 another kind of read, or from before a restore; pass it exactly as it was given",
            )
            .with_detail(ErrorDetail::InvalidToken)
        })
    }

    fn of_format_1(token: v1::Token) -> Self {
        let value = |json: Vec<u8>| match json.is_empty() {
            true => StoredValue::Undefined,
            false => StoredValue::Json(json),
        };
        Self {
            query_digest: None,
            position: match token.position {
                v1::Position::Key(key, place) => StoredPosition::Key(key, place),
                v1::Position::Sort(values, tiebreak, place) => {
                    StoredPosition::Sort(values.into_iter().map(value).collect(), tiebreak, place)
                }
            },
            skip: token.skip,
            take: token.take,
            choice_digest: None,
            join_mark: None,
        }
    }

    /// Refuses a token that was given for another query than that of `digest`.
    pub(super) fn check_query(&self, query: &Query, digest: Option<u64>) -> Result<()> {
        match (self.query_digest, digest) {
            // Format 1 read a DISTINCT from its beginning for each page, and its position means that.
            (None, _) if query.is_distinct() => Err(Error::invalid(
                "the continuation token of this DISTINCT comes from an earlier release; start again",
            ).with_kind(ErrorKind::TokenExpired)),
            (Some(own), Some(given)) if own != given => Err(Error::invalid(
                "the continuation token comes from another query, other parameters or another \
                 partition key; pass it with those that it was given for",
            ).with_detail(ErrorDetail::InvalidToken)),
            _ => Ok(()),
        }
    }

    pub(super) fn into_continuation(
        self,
        view: &View<'_>,
        evaluator: &mut Evaluator<'_>,
    ) -> Result<Continuation> {
        let load = |values: Vec<StoredValue>| {
            values
                .into_iter()
                .map(StoredValue::load)
                .collect::<Result<_>>()
        };
        let after = match self.position {
            StoredPosition::Key(key, place) => Position::Key(key.into(), place),
            StoredPosition::Sort(values, tiebreak, place) => Position::Sort(SortKey {
                values: load(values)?,
                tiebreak,
                place,
            }),
            StoredPosition::Rank(rank, place) => Position::Rank(load(rank)?, place),
            StoredPosition::Anchors(anchors) => {
                let mut found = anchors
                    .iter()
                    .map(|anchor| anchor.position(view, evaluator));
                found.find_map(Result::transpose).unwrap_or_else(|| {
                    let message = "the page ended between two items whose keys or sort values are too \
                                   long for a continuation token, and both have changed since; start again";
                    Err(Error::invalid(message).with_kind(ErrorKind::TokenExpired))
                })?
            }
        };
        let progress = Progress {
            window: Window {
                skip: self.skip,
                take: self.take,
            },
            choice_digest: self.choice_digest,
            join_mark: self.join_mark,
        };
        Ok(Continuation { after, progress })
    }
}

impl StoredPosition {
    fn of(position: &Position) -> Self {
        let store = |values: &[Value]| values.iter().map(StoredValue::of).collect();
        match position {
            Position::Key(key, place) => Self::Key(key.to_vec(), *place),
            Position::Sort(key) => Self::Sort(store(&key.values), key.tiebreak, key.place),
            Position::Rank(rank, place) => Self::Rank(store(rank), *place),
        }
    }
}

impl StoredValue {
    fn of(value: &Value) -> Self {
        match value {
            Value::Undefined => Self::Undefined,
            Value::String(text) => Self::String(text.to_string()),
            Value::Number(number) if !value.is_finite() => Self::NotFinite(number.as_f64()),
            _ => Self::Json(value.to_string().into_bytes()),
        }
    }

    fn load(self) -> Result<Value> {
        Ok(match self {
            Self::Undefined => Value::Undefined,
            Self::String(text) => text.into(),
            Self::NotFinite(double) => double.into(),
            Self::Json(json) => Value::from_json(&json)?,
        })
    }
}

impl Anchor {
    /// A rank has no item, and needs none: it is short enough for any token.
    fn of((position, serial): &(Position, Option<u64>)) -> Option<Self> {
        let (digest, sort, place) = match position {
            Position::Key(key, place) => (digest(key), None, *place),
            Position::Sort(key) => (
                digest(&key.values),
                Some((key.values.len(), key.tiebreak)),
                key.place,
            ),
            Position::Rank(..) => return None,
        };
        Some(Self {
            serial: (*serial)?,
            digest: digest as u64,
            sort,
            place,
        })
    }

    /// The position, unless the item is gone or has another key or other sort values now.
    fn position(&self, view: &View<'_>, evaluator: &mut Evaluator<'_>) -> Result<Option<Position>> {
        let Some(item) = find_by_serial(self.serial, view, evaluator)? else {
            return Ok(None);
        };
        let Some((terms, tiebreak)) = self.sort else {
            let is_same = digest(&item.key) as u64 == self.digest;
            return Ok(is_same.then_some(Position::Key(item.key, self.place)));
        };
        let is_same = |values: &[Value]| digest(&values) as u64 == self.digest;
        let values = evaluator.find_sort_values(&item.borrowed(), terms, is_same)?;
        Ok(values.map(|values| {
            Position::Sort(SortKey {
                values,
                tiebreak,
                place: self.place,
            })
        }))
    }
}

/// Looks up an item by its `_rid`, free of charge. After a split it may lie outside the query's
/// feed range, so the whole container is searched.
fn find_by_serial(
    serial: u64,
    view: &View<'_>,
    evaluator: &mut Evaluator<'_>,
) -> Result<Option<Item>> {
    let by_rid = Analysis {
        filter: Filter::Compare {
            path: vec![Step::Member("_rid".into())],
            comparison: Comparison::Equal,
            value: view.snapshot.definition().rid.item(serial).as_str().into(),
        },
        filter_is_exact: true,
        order_by: Vec::new(),
        counts_items: false,
        combination: None,
        window: Window::default(),
        is_search: false,
        #[cfg(feature = "search")]
        text_totals: None,
    };
    let whole = View {
        scope: Bounds::of(&Scope::All, &view.container, &view.snapshot)?,
        ..view.clone()
    };
    let (plan, access_path) = Plan::choose(whole, &by_rid, &ScanRequest::default());
    let mut scan = ContainerScan::new(plan, access_path, ScanRequest::default());
    // Without an index, the scan gives every item.
    while let Some(Batch::Records { records, .. }) = scan.next_batch(evaluator, 1)? {
        if let Some(item) = records
            .into_iter()
            .find(|item| item.header.serial == serial)
        {
            return Ok(Some(item));
        }
    }
    Ok(None)
}
