//! The pipeline over items that are all at hand.

use std::iter::Zip;
use std::ops::RangeFrom;
use std::rc::Rc;

use bytes::Bytes;
use lumbung_json::Value;
#[cfg(feature = "search")]
use lumbung_search::text::Statistics;

use super::executor::Pipeline;
use super::position::Output;
#[cfg(feature = "search")]
use super::scan::Offer;
use super::scan::{Batch, Record, Scan};
use crate::error::{Error, Result};
use crate::eval::Evaluator;
#[cfg(feature = "search")]
use crate::eval::{Score, TextQuery};
use crate::item::{Item, SystemProperty};

pub(crate) fn execute(
    evaluator: &mut Evaluator<'_>,
    items: impl IntoIterator<Item = impl Item>,
) -> Result<Vec<Value>> {
    let mut scan = ListScan {
        rest: (0..).zip(items),
        #[cfg(feature = "search")]
        all: Vec::new(),
    };
    let (mut pipeline, _) = Pipeline::new(evaluator, None, None)?;
    let remedy = "add TOP or LIMIT, read it in pages";
    let mut memory = evaluator.memory().reserve("the result", remedy);
    let mut values = Vec::new();
    while let Some(row) = pipeline.next(&mut scan, evaluator, usize::MAX)? {
        let value = match row.output {
            Output::Item(record) => evaluator.whole_item(&record.item())?,
            Output::Value(value) => value,
        };
        memory.grow(value.memory_bytes())?;
        values.push(value);
    }
    Ok(values)
}

struct ListScan<I: Iterator> {
    /// Each item after its position in the list.
    rest: Zip<RangeFrom<u64>, I>,
    /// For a search, which passes over them more than once.
    #[cfg(feature = "search")]
    all: Vec<Rc<(u64, I::Item)>>,
}

impl<I: Iterator<Item: Item>> Scan for ListScan<I> {
    type Record = Rc<(u64, I::Item)>;
    type Error = Error;

    fn next_batch(
        &mut self,
        _: &mut Evaluator<'_>,
        records_max: usize,
    ) -> Result<Option<Batch<Self::Record>>> {
        let records = Vec::from_iter(self.rest.by_ref().take(records_max).map(Rc::new));
        Ok((!records.is_empty()).then_some(Batch::Records {
            records,
            is_boundary: false,
        }))
    }

    #[cfg(feature = "search")]
    fn text_statistics(
        &mut self,
        evaluator: &mut Evaluator<'_>,
        query: &TextQuery,
    ) -> Result<Statistics> {
        self.all.extend(self.rest.by_ref().map(Rc::new));
        let mut statistics = query.no_statistics();
        for record in &self.all {
            evaluator.add_to_statistics(query, &record.item(), &mut statistics)?;
        }
        Ok(statistics)
    }

    #[cfg(feature = "search")]
    fn search(
        &mut self,
        evaluator: &mut Evaluator<'_>,
        _: &Score,
        _: Option<u64>,
        offer: &mut Offer<'_, Self::Record>,
    ) -> Result<()> {
        self.all.extend(self.rest.by_ref().map(Rc::new));
        (self.all.iter())
            .try_for_each(|record| offer(evaluator, record.clone(), Default::default()).map(drop))
    }

    fn is_exact(&self) -> bool {
        false
    }

    fn charge(&mut self, _: &Self::Record) {}
}

impl<T: Item> Record for Rc<(u64, T)> {
    fn item(&self) -> impl Item {
        &self.1
    }

    fn key(&self) -> Bytes {
        Bytes::copy_from_slice(&self.0.to_be_bytes())
    }

    fn serial(&self) -> u64 {
        let id = self.1.system_property(SystemProperty::DocumentId);
        let id = id.and_then(|id| id.as_number()?.whole()?.try_into().ok());
        id.unwrap_or(self.0)
    }

    fn memory_bytes(&self) -> usize {
        self.1.body().bytes_max()
    }
}
