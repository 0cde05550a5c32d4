//! Lookups and walks, over the columns of either kind of index.

use roaring::RoaringBitmap;

use super::term::{END, Span, UNDEFINED};
use super::{Direction, Group, Lookup, Path, Walk};

// Many rows that lie this close together are quicker to set as bits than to sort.
const DENSE_ROWS_MIN: usize = 64;
const DENSE_BYTES_PER_ROW: usize = 8;

/// The rows that a [`Lookup`] found. No row is in both sets, and no other row matches.
#[derive(Debug, Clone, Default, PartialEq)]
pub struct Hits {
    /// These match.
    pub certain: RoaringBitmap,
    /// These may match: check their items.
    pub uncertain: RoaringBitmap,
}

/// What [`Columns`](super::Columns) and [`Section`](super::Section) both answer.
pub trait PropertyIndex {
    /// Why the index could not be read.
    type Error;

    /// The rows that match `lookup`.
    fn find(&self, lookup: &Lookup) -> Result<Hits, Self::Error>;

    /// At least as many as [`find`](Self::find) gives, without listing them. It is more only where
    /// several elements of one row match.
    fn estimate(&self, lookup: &Lookup) -> Result<u64, Self::Error>;

    /// Advances `walk` by one group, or returns `None` at its end.
    fn next_group(&self, walk: &mut Walk) -> Result<Option<Group>, Self::Error>;

    /// Every row that was indexed.
    fn rows(&self) -> Result<RoaringBitmap, Self::Error> {
        Ok(self.find(&Lookup::defined(&Path::root()))?.certain)
    }
}

pub(super) trait Source: Copy {
    type Error;
    type Column: Column<Error = Self::Error>;

    fn column(self, path: &Path) -> Result<Option<Self::Column>, Self::Error>;
}

/// One path's terms in order, each with its rows.
pub(super) trait Column {
    type Error;

    /// How many rows have a term here.
    fn row_count(&self) -> u64;
    /// The length of [`rows`](Self::rows).
    fn count(&self, span: &Span) -> Result<u64, Self::Error>;
    /// In any order, and perhaps repeated.
    fn rows(&self, span: &Span) -> Result<Vec<u32>, Self::Error>;
    fn first_term(&self, span: &Span) -> Result<Option<Vec<u8>>, Self::Error>;
    fn last_term(&self, span: &Span) -> Result<Option<Vec<u8>>, Self::Error>;
}

fn row_set<C: Column>(column: Option<&C>, span: &Span) -> Result<RoaringBitmap, C::Error> {
    let mut rows = column
        .map(|column| column.rows(span))
        .transpose()?
        .unwrap_or_default();
    if rows.len() >= DENSE_ROWS_MIN
        && !rows.is_sorted()
        && let Some(bytes) = rows.iter().max().map(|&last| last as usize / 8 + 1)
        && bytes <= rows.len() * DENSE_BYTES_PER_ROW
    {
        let mut bits = vec![0u8; bytes];
        for row in rows {
            if let Some(byte) = bits.get_mut(row as usize / 8) {
                *byte |= 1 << (row % 8);
            }
        }
        return Ok(RoaringBitmap::from_lsb0_bytes(0, &bits));
    }
    rows.sort_unstable();
    rows.dedup();
    Ok(RoaringBitmap::from_sorted_iter(rows).unwrap_or_default())
}

pub(super) fn find<S: Source>(source: S, lookup: &Lookup) -> Result<Hits, S::Error> {
    let column = source.column(&lookup.column)?;
    let mut hits = Hits::default();
    for span in &lookup.spans {
        let rows = row_set(column.as_ref(), span)?;
        let found = if span.exact {
            &mut hits.certain
        } else {
            &mut hits.uncertain
        };
        if found.is_empty() {
            *found = rows
        } else {
            *found |= rows
        }
    }
    hits.uncertain -= &hits.certain;
    Ok(hits)
}

pub(super) fn estimate<S: Source>(source: S, lookup: &Lookup) -> Result<u64, S::Error> {
    let Some(column) = source.column(&lookup.column)? else {
        return Ok(0);
    };
    let postings: Result<u64, _> = lookup.spans.iter().map(|span| column.count(span)).sum();
    Ok(postings?.min(column.row_count()))
}

pub(super) fn next_group<S: Source>(source: S, walk: &mut Walk) -> Result<Option<Group>, S::Error> {
    let column = source.column(&walk.column)?;
    let column = column.as_ref();
    if walk.direction == Direction::Ascending
        && let Some(group) = missing_group(source, column, walk)?
    {
        return Ok(Some(group));
    }
    let term = column.map(|column| match walk.direction {
        Direction::Ascending => column.first_term(&walk.rest),
        Direction::Descending => column.last_term(&walk.rest),
    });
    let Some(term) = term.transpose()?.flatten() else {
        return missing_group(source, column, walk);
    };
    let span = walk.span_of(term);
    let rows = row_set(column, &span.clone().within(&walk.rest))?;
    Ok(Some(walk.pass(span, rows)))
}

/// The rows that lack the walk's path, if it still awaits them and there are any.
fn missing_group<S: Source>(
    source: S,
    column: Option<&S::Column>,
    walk: &mut Walk,
) -> Result<Option<Group>, S::Error> {
    if !walk.awaits_missing() {
        return Ok(None);
    }
    let root = source.column(&Path::root())?;
    let mut rows = RoaringBitmap::new();
    if root.as_ref().map(Column::row_count) != column.map(Column::row_count) {
        let everything = Span {
            start: Vec::new(),
            end: vec![END],
            exact: true,
        };
        rows = row_set(root.as_ref(), &everything)? - row_set(column, &everything)?;
    }
    let group = walk.pass(Span::only(vec![UNDEFINED], true), rows);
    Ok(Some(group).filter(|group| !group.rows.is_empty()))
}
