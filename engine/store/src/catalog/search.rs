//! A container's vector and full-text policies, compiled.

use std::sync::Arc;

use lumbung_index::text::TextField;
use lumbung_index::vector::VectorField;
use lumbung_json::Node;
use lumbung_lsm::Index;
#[cfg(feature = "search")]
use lumbung_sql::{Score, TextQuery};
use lumbung_sql::{SearchPolicy, VectorSpace};

use super::definition::ContainerDefinition;
use crate::charge::Charge;
use crate::error::{Error, Result};
#[cfg(feature = "search")]
use crate::indexing::{Field, SearchIndex};
use crate::units::cost;

pub(crate) struct SearchFields {
    vectors: Vec<VectorField>,
    texts: Vec<TextField>,
    /// The same, as queries take it.
    pub(crate) policy: SearchPolicy,
    #[cfg(feature = "search")]
    indexes: Vec<Arc<SearchIndex>>,
}

impl SearchFields {
    /// A search index needs the row summaries of the index of single paths, so there is none unless `is_indexed`.
    pub(super) fn compile(definition: &ContainerDefinition, is_indexed: bool) -> Self {
        let indexing = &definition.indexing_policy;
        let (vector_indexes, text_indexes) = match is_indexed {
            true => (&*indexing.vector_indexes, &*indexing.full_text_indexes),
            false => Default::default(),
        };
        let vectors = definition.vector_embeddings.iter();
        let vectors = Vec::from_iter(
            vectors.filter_map(|embedding| VectorField::new(embedding, vector_indexes)),
        );
        let text_policy = definition.full_text_policy.as_ref();
        let texts = TextField::compile(text_policy, text_indexes);
        let policy = SearchPolicy {
            vectors: Vec::from_iter(
                vectors
                    .iter()
                    .map(|field| (field.path.clone(), space_of(field))),
            ),
            languages: Vec::from_iter(
                texts
                    .iter()
                    .map(|field| (field.path.clone(), field.language)),
            ),
            default_language: text_policy
                .and_then(|policy| policy.default_language)
                .unwrap_or_default(),
        };
        Self {
            #[cfg(feature = "search")]
            indexes: indexes_of(&vectors, &texts),
            vectors,
            texts,
            policy,
        }
    }

    /// Refuses an item whose vectors do not fit, and otherwise says what its search indexes add to the charge.
    pub(crate) fn admit(&self, id: &str, body: &[u8]) -> Result<Charge> {
        let (item, mut charge, mut vector) = (Node::new(body), Charge::ZERO, Vec::new());
        for field in &self.vectors {
            let misfit = |cause| Error::invalid(format!("item {id:?} cannot be written: {cause}"));
            if field.read(item, &mut vector).map_err(misfit)? && field.kind.is_some() {
                charge += cost::vector(field.dimensions);
            }
        }
        for field in self.texts.iter().filter(|field| field.is_indexed) {
            if let Some(text) = item
                .at(&field.path)?
                .filter(|text| text.kind() == lumbung_json::Kind::String)
            {
                charge += cost::text(text.bytes()?.len());
            }
        }
        Ok(charge)
    }

    #[cfg(not(feature = "search"))]
    pub(super) fn indexes(&self) -> impl Iterator<Item = Arc<dyn Index>> {
        std::iter::empty()
    }
}

#[cfg(feature = "search")]
impl SearchFields {
    pub(super) fn indexes(&self) -> impl Iterator<Item = Arc<dyn Index>> {
        self.indexes.iter().map(|index| index.clone() as _)
    }

    pub(crate) fn index_for(&self, score: &Score) -> Option<&SearchIndex> {
        match score {
            Score::Text(query, _) => self.text_index(query),
            // Stored vectors serve any distance function, but have been rounded to their type.
            Score::Vector(query) => self.find(|field| {
                matches!(field, Field::Vector(own) if own.path == query.path && own.data_type == query.options.space.data_type
                    && own.dimensions == query.vector.len())
            }),
        }
    }

    pub(crate) fn text_index(&self, query: &TextQuery) -> Option<&SearchIndex> {
        self.find(|field| matches!(field, Field::Text(own) if own.path == query.path))
    }

    fn find(&self, is_wanted: impl Fn(&Field) -> bool) -> Option<&SearchIndex> {
        self.indexes
            .iter()
            .map(|index| &**index)
            .find(|index| is_wanted(&index.field))
    }
}

#[cfg(feature = "search")]
fn indexes_of(vectors: &[VectorField], texts: &[TextField]) -> Vec<Arc<SearchIndex>> {
    let vectors = vectors
        .iter()
        .filter(|field| field.kind.is_some())
        .cloned()
        .map(Field::Vector);
    let texts = texts
        .iter()
        .filter(|field| field.is_indexed)
        .cloned()
        .map(Field::Text);
    let mut indexes = Vec::<Arc<SearchIndex>>::new();
    for field in vectors.chain(texts) {
        let index = SearchIndex::new(field, |name| {
            indexes.iter().any(|other| other.id.name == name)
        });
        indexes.push(index.into());
    }
    indexes
}

fn space_of(field: &VectorField) -> VectorSpace {
    VectorSpace {
        dimensions: Some(field.dimensions),
        data_type: field.data_type,
        distance_function: field.distance_function,
    }
}
