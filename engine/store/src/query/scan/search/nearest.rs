//! Asks the vector indexes of all sources for the nearest rows.

use lumbung_index::vector::{Search, SearchError, SearchOptions, Source, StoredIndex, VectorField};
use lumbung_lsm::{IndexId, SourceIndex};
use lumbung_sql::{Evaluator, VectorQuery};

use super::hit::{Answer, selection_at};
use crate::error::{Error, Result};
use crate::indexing::{SearchBuilder, SearchMemory};
use crate::pages::{Pages, SectionError};
use crate::query::scan::selection::Selection;

pub(super) fn nearest(
    (id, field): (IndexId, &VectorField),
    query: &VectorQuery,
    count: usize,
    selections: &[Selection],
    evaluator: &mut Evaluator<'_>,
) -> Result<Answer> {
    let (defaults, given) = (SearchOptions::default(), query.options);
    let options = SearchOptions {
        is_brute_force: given.is_brute_force,
        distance_function: Some(given.space.distance_function),
        search_list_size_multiplier: given
            .search_list_size_multiplier
            .unwrap_or(defaults.search_list_size_multiplier),
        quantized_vector_list_multiplier: given
            .quantized_vector_list_multiplier
            .unwrap_or(defaults.quantized_vector_list_multiplier),
    };
    let is_interrupted = || evaluator.is_interrupted();
    let search = Search::new(field, &query.vector, count, options);
    let search =
        search.ok_or_else(|| Error::internal("a checked vector does not fit its index"))?;
    let mut search = search.interrupt_when(&is_interrupted);
    let mut unindexed = Vec::new();
    let failure = match ask_all(&mut search, id, selections, &mut unindexed)? {
        Ok(()) => {
            let found = search.finish();
            return Ok(Answer {
                hits: found.hits,
                entries_read: found.vectors_compared + found.codes_scanned,
                unindexed,
            });
        }
        Err(failure) => failure,
    };
    let SearchError::Source(place, cause) = failure else {
        evaluator.check_interrupt()?;
        return Err(Error::internal(
            "a search has stopped without an interruption",
        ));
    };
    Err(selection_at(selections, place)?.source.error_in(id, cause))
}

/// The tables come first, since their hits spare the memtables work.
fn ask_all(
    search: &mut Search<'_>,
    id: IndexId,
    selections: &[Selection],
    unindexed: &mut Vec<usize>,
) -> Result<std::result::Result<(), SearchError<SectionError>>> {
    let (mut opened, mut others) = (Vec::new(), Vec::new());
    for (
        number,
        Selection {
            source, matches, ..
        },
    ) in selections.iter().enumerate()
    {
        match source.stored.section(id, id.name) {
            Some(section) => {
                let index = StoredIndex::open(Pages(section))
                    .map_err(|cause| source.error_in(id, cause))?;
                opened.push((number, index, &matches.rows));
            }
            None => others.push((number, source, &matches.rows)),
        }
    }
    let tables = opened.iter().map(|(number, index, rows)| Source {
        number: *number,
        index,
        rows,
    });
    let mut result = search.tables(&Vec::from_iter(tables));
    for (number, source, rows) in others {
        if result.is_err() {
            break;
        }
        result = source.stored.with_index(id, |index| match index {
            SourceIndex::Memory(SearchBuilder {
                memory: SearchMemory::Vector(index),
                ..
            }) => search
                .memtable(Source {
                    number,
                    index,
                    rows,
                })
                .map_err(|failure| match failure {
                    SearchError::Source(number, cause) => SearchError::Source(number, cause.into()),
                    SearchError::Interrupted => SearchError::Interrupted,
                }),
            _ => {
                unindexed.push(number);
                Ok(())
            }
        })?;
    }
    Ok(result)
}
