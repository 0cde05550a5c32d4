//! The inverted indexes: that of single paths with the rows' summaries, and each composite index.

use std::sync::Arc;

use lumbung_index::inverted::{self, Extras, MemoryIndex, Policy, StoredIndex};
use lumbung_lsm::{Index, IndexId, MergeInput, Row, SectionName, Sections};
use lumbung_sql::ComputedProperty;

use super::name::{free_id, kind_of};
use crate::item::{Header, ItemRef};
use crate::pages::{Pages, SectionError, SectionResult};
use crate::summary::{self, Summary};
use crate::system::ContainerRid;

/// The section of the index of single paths. Each composite index has another.
const SECTION: SectionName = *b"property";
const COMPOSITE: char = '+';

/// Whether a section holds an inverted index.
pub(crate) fn is_section(name: SectionName) -> bool {
    name == SECTION || kind_of(name) == Some(COMPOSITE)
}

/// The one index that a table of format 1 has for all of `policy`.
pub(crate) fn combined_id(policy: &Policy) -> IndexId {
    IndexId {
        name: SECTION,
        fingerprint: policy.fingerprint(),
    }
}

/// The inverted index of one of a policy's [parts](Policy::parts).
pub(crate) struct InvertedIndexPart {
    id: IndexId,
    container: ContainerRid,
    policy: Arc<Policy>,
    /// Those that the part indexes.
    computed: Vec<ComputedProperty>,
}

impl InvertedIndexPart {
    /// One for each part of `policy`, in order.
    pub(crate) fn all(
        container: ContainerRid,
        policy: &Policy,
        computed: &[ComputedProperty],
    ) -> Vec<Arc<dyn Index>> {
        let mut indexes: Vec<Arc<dyn Index>> = Vec::new();
        for part in policy.parts() {
            let is_taken = |name| indexes.iter().any(|index| index.id().name == name);
            let id = match indexes.is_empty() {
                true => combined_id(part),
                false => free_id(COMPOSITE, part.fingerprint(), is_taken),
            };
            indexes.push(Self::new(id, container, part, computed));
        }
        indexes
    }

    pub(crate) fn new(
        id: IndexId,
        container: ContainerRid,
        policy: &Arc<Policy>,
        computed: &[ComputedProperty],
    ) -> Arc<Self> {
        let needed = computed
            .iter()
            .filter(|property| policy.needs_computed(property.name()));
        Arc::new(Self {
            id,
            container,
            policy: policy.clone(),
            computed: needed.cloned().collect(),
        })
    }
}

impl Index for InvertedIndexPart {
    fn id(&self) -> IndexId {
        self.id
    }

    fn builder(&self) -> Box<dyn lumbung_lsm::IndexBuilder> {
        Box::new(IndexBuilder {
            section: self.id.name,
            columns: MemoryIndex::new(self.policy.clone()),
            summaries: Vec::new(),
            container: self.container,
            computed: self.computed.clone(),
        })
    }

    fn merge(&self, inputs: &[MergeInput<'_>]) -> Result<Sections, String> {
        merge_sections(self.id.name, inputs).map_err(|error| error.to_string())
    }

    fn merge_heap_bytes(&self, input: &MergeInput<'_>) -> u64 {
        let estimate = input.section(self.id.name).and_then(|section| {
            let index = StoredIndex::open(Pages(section)).ok()?;
            Some(section.len_bytes() as u64 + inverted::merge_heap_bytes(&index).ok()?)
        });
        // An index that cannot be read takes none: its merge fails, and says why.
        estimate.unwrap_or(0)
    }
}

fn merge_sections(section: SectionName, inputs: &[MergeInput<'_>]) -> SectionResult<Sections> {
    let (mut indexes, mut summaries, mut merged) = (Vec::new(), Vec::new(), Vec::new());
    for input in inputs {
        let missing = || SectionError::Corrupt("a table lacks a section of its index".into());
        let pages = |name| input.section(name).map(Pages).ok_or_else(missing);
        let (first_row, new_rows) = (input.first_row, input.new_rows);
        let index = StoredIndex::open(pages(section)?)?;
        indexes.push(inverted::MergeInput {
            index,
            first_row,
            new_rows,
        });
        if section != SECTION {
            continue;
        }
        let new_row = |row: u32| *new_rows.get((row - first_row) as usize)?;
        let kept =
            (first_row..first_row + new_rows.len() as u32).filter(|row| new_row(*row).is_some());
        summary::read(pages(summary::SECTION)?, kept, |row, summary| {
            new_row(row)
                .into_iter()
                .for_each(|row| put(&mut summaries, row, Some(summary)));
        })?;
    }
    inverted::merge(&indexes, &mut merged)?;
    Ok(sections(section, merged, || summary::encode(&summaries)))
}

/// The index of single paths is followed by the rows' summaries.
fn sections(name: SectionName, index: Vec<u8>, summaries: impl FnOnce() -> Vec<u8>) -> Sections {
    let summaries = (name == SECTION).then(|| (summary::SECTION, summaries()));
    [(name, index)].into_iter().chain(summaries).collect()
}

pub(crate) struct IndexBuilder {
    section: SectionName,
    pub(crate) columns: MemoryIndex,
    /// Of each item, at the number of its row.
    summaries: Vec<Option<Summary>>,
    container: ContainerRid,
    computed: Vec<ComputedProperty>,
}

impl IndexBuilder {
    pub(crate) fn summary(&self, row: u32) -> Option<Summary> {
        *self.summaries.get(row as usize)?
    }

    fn summaries_section(&self, renumber: &dyn Fn(u32) -> Option<u32>) -> Vec<u8> {
        let mut rows = Vec::new();
        for (row, summary) in (0..).zip(&self.summaries) {
            if let Some(row) = summary.and_then(|_| renumber(row)) {
                put(&mut rows, row, *summary);
            }
        }
        summary::encode(&rows)
    }

    /// The item's computed properties, as a JSON object.
    fn compute(&self, item: &ItemRef<'_>) -> Vec<u8> {
        let mut json = vec![b'{'];
        for property in &self.computed {
            let Some(value) = property
                .evaluate(item)
                .ok()
                .filter(|value| value.is_defined())
            else {
                continue;
            };
            if json.len() > 1 {
                json.push(b',');
            }
            lumbung_sql::Value::from(property.name()).write_json(&mut json);
            json.push(b':');
            value.write_json(&mut json);
        }
        json.push(b'}');
        json
    }
}

fn put(summaries: &mut Vec<Option<Summary>>, row: u32, summary: Option<Summary>) {
    summaries.resize(summaries.len().max(row as usize + 1), None);
    if let Some(place) = summaries.get_mut(row as usize) {
        *place = summary;
    }
}

impl lumbung_lsm::IndexBuilder for IndexBuilder {
    fn add(&mut self, number: u32, row: Row<'_>) -> Result<(), String> {
        self.add_hinted(number, row, &[])
    }

    fn add_hinted(&mut self, number: u32, row: Row<'_>, outline: &[u8]) -> Result<(), String> {
        if self.columns.policy().indexes_nothing() {
            return Ok(());
        }
        let item = ItemRef::of(self.container, row).ok_or("an item's header is malformed")?;
        let computed = (!self.computed.is_empty()).then(|| self.compute(&item));
        let rid = item.rid();
        let extras = Extras {
            ts_seconds: item.ts_seconds(),
            rid: rid.as_str(),
            computed: computed.as_deref(),
        };
        self.columns
            .add_outlined(number, lumbung_json::Node::new(item.body), outline, extras)
            .map_err(|error| error.to_string())?;
        let summary = Header::decode(row.value).map(|(header, _)| header.summary(row.time_micros));
        if self.section == SECTION {
            put(&mut self.summaries, number, summary);
        }
        Ok(())
    }

    fn is_same(&self, name: SectionName, stored: &[u8], fresh: &[u8]) -> bool {
        match name {
            summary::SECTION => stored == fresh,
            _ => lumbung_index::inverted::is_same_index(stored, fresh) == Ok(true),
        }
    }

    fn heap_bytes(&self) -> usize {
        let summary_bytes = self.summaries.capacity() * size_of::<Option<Summary>>();
        self.columns.heap_bytes() + self.columns.excess_write_bytes() + summary_bytes
    }

    fn write_bytes(&self) -> usize {
        self.columns.write_bytes() - self.columns.excess_write_bytes()
    }

    fn sections(&self, renumber: &dyn Fn(u32) -> Option<u32>) -> Result<Sections, String> {
        let mut section = Vec::new();
        (self.columns.write(renumber, &mut section)).map_err(|error| error.to_string())?;
        Ok(match section.is_empty() {
            true => Vec::new(),
            false => sections(self.section, section, || self.summaries_section(renumber)),
        })
    }
}
