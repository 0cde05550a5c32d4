//! The vector and full-text indexes.

use std::fmt;

use lumbung_index::text::{self, TextField};
use lumbung_index::vector::{self, VectorField};
use lumbung_json::{Node, display_path};
use lumbung_lsm::{Index, IndexBuilder, IndexId, MergeInput, Row, SectionName, Sections};

use super::name::{free_id, kind_of};
use crate::item::Header;
use crate::pages::{Pages, SectionError, SectionResult};

const VECTOR: char = 'v';
const TEXT: char = 't';

/// The index of one path's vectors or text.
pub(crate) struct SearchIndex {
    pub(crate) id: IndexId,
    pub(crate) field: Field,
}

pub(crate) enum Field {
    Vector(VectorField),
    Text(TextField),
}

impl SearchIndex {
    pub(crate) fn new(field: Field, is_taken: impl Fn(SectionName) -> bool) -> Self {
        let id = match &field {
            Field::Vector(field) => free_id(VECTOR, field.fingerprint(), is_taken),
            Field::Text(field) => free_id(TEXT, field.fingerprint(), is_taken),
        };
        Self { id, field }
    }

    fn pages<'a>(&self, input: &MergeInput<'a>) -> SectionResult<Pages<'a>> {
        let missing = || SectionError::Corrupt("a table lacks the section of its index".into());
        input.section(self.id.name).map(Pages).ok_or_else(missing)
    }

    fn merge_section(&self, inputs: &[MergeInput<'_>]) -> SectionResult<Vec<u8>> {
        let (mut vectors, mut texts) = (Vec::new(), Vec::new());
        for input in inputs {
            let (pages, first_row, new_rows) =
                (self.pages(input)?, input.first_row, input.new_rows);
            match self.field {
                Field::Vector(_) => vectors.push(vector::MergeInput {
                    index: vector::StoredIndex::open(pages)?,
                    first_row,
                    new_rows,
                }),
                Field::Text(_) => texts.push(text::MergeInput {
                    index: text::StoredIndex::open(pages)?,
                    first_row,
                    new_rows,
                }),
            }
        }
        match self.field {
            Field::Vector(_) => vector::merge(&vectors),
            Field::Text(_) => text::merge(&texts),
        }
    }

    fn estimate_merge(&self, pages: Pages<'_>) -> SectionResult<u64> {
        let output_bytes = pages.0.len_bytes() as u64;
        Ok(match self.field {
            Field::Vector(_) => vector::merge_heap_bytes(&vector::StoredIndex::open(pages)?),
            Field::Text(_) => {
                output_bytes + text::merge_heap_bytes(&text::StoredIndex::open(pages)?)?
            }
        })
    }
}

/// As in `/embedding (vector)`.
impl fmt::Display for SearchIndex {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match &self.field {
            Field::Vector(field) => write!(f, "{} (vector)", display_path(&field.path)),
            Field::Text(field) => write!(f, "{} (full-text)", display_path(&field.path)),
        }
    }
}

impl Index for SearchIndex {
    fn id(&self) -> IndexId {
        self.id
    }

    fn builder(&self) -> Box<dyn IndexBuilder> {
        Box::new(SearchBuilder {
            section: self.id.name,
            memory: match &self.field {
                Field::Vector(field) => {
                    SearchMemory::Vector(vector::MemoryIndex::new(field.clone()))
                }
                Field::Text(field) => SearchMemory::Text(text::MemoryIndex::new(field)),
            },
        })
    }

    fn merge(&self, inputs: &[MergeInput<'_>]) -> Result<Sections, String> {
        let section = self
            .merge_section(inputs)
            .map_err(|error| error.to_string())?;
        Ok(vec![(self.id.name, section)])
    }

    fn merge_heap_bytes(&self, input: &MergeInput<'_>) -> u64 {
        // An index that cannot be read takes none: its merge fails, and says why.
        (self
            .pages(input)
            .and_then(|pages| self.estimate_merge(pages)))
        .unwrap_or(0)
    }
}

pub(crate) struct SearchBuilder {
    section: SectionName,
    pub(crate) memory: SearchMemory,
}

pub(crate) enum SearchMemory {
    Vector(vector::MemoryIndex),
    Text(text::MemoryIndex),
}

impl IndexBuilder for SearchBuilder {
    fn add(&mut self, number: u32, row: Row<'_>) -> Result<(), String> {
        let (_, body) = Header::decode(row.value).ok_or("an item's header is malformed")?;
        let added = match &mut self.memory {
            SearchMemory::Vector(index) => index.add(number, Node::new(body)),
            SearchMemory::Text(index) => index.add(number, Node::new(body)),
        };
        added.map_err(|error| error.to_string())
    }

    fn heap_bytes(&self) -> usize {
        match &self.memory {
            SearchMemory::Vector(index) => index.heap_bytes(),
            SearchMemory::Text(index) => index.heap_bytes(),
        }
    }

    fn sections(&self, renumber: &dyn Fn(u32) -> Option<u32>) -> Result<Sections, String> {
        let section = match &self.memory {
            SearchMemory::Vector(index) => index.write(renumber),
            SearchMemory::Text(index) => index.write(renumber),
        };
        Ok(vec![(
            self.section,
            section.map_err(|error| error.to_string())?,
        )])
    }
}

/// One line on what a section holds, if it is a search index.
pub(crate) fn describe_section(
    name: SectionName,
    bytes: &[u8],
) -> Result<Option<String>, lumbung_index::inverted::Error> {
    Ok(match kind_of(name) {
        Some(VECTOR) => Some(vector::StoredIndex::open(bytes)?.to_string()),
        Some(TEXT) => Some(text::StoredIndex::open(bytes)?.describe()?.to_string()),
        _ => None,
    })
}
