//! Runs a column plan on some rows of one table.

use std::mem;

use lumbung_json::Step;
use roaring::RoaringBitmap;

use super::dictionary::{TRUE, UNKNOWN};
use super::groups::{Groups, NONE, deduplicate};
use super::plan::{ColumnPlan, Operand};
use super::selection::{SelectionVector, State};
use super::sink::ColumnSink;
use super::vector::Vector;
use crate::aggregate::{Accumulator, Aggregate};
use crate::budget::Reservation;
use crate::error::Error;
use crate::eval::Evaluator;
use crate::partial::PartialAggregate;

/// The columns of one table.
pub trait ColumnSource {
    /// What can go wrong in reading them or in the query.
    type Error: From<Error>;
    /// How many values of one row at one path it can tell the order of.
    const RANKS: u8;

    /// Gives `sink` every value at `path`. Returns false instead if it cannot, or if reading the
    /// items of the `rows_left` that are still of interest is quicker.
    fn read(
        &mut self,
        path: &[Step],
        rows_left: usize,
        sink: &mut ColumnSink<'_>,
    ) -> Result<bool, Self::Error>;
}

/// Those of some rows that pass FROM and WHERE, or may.
pub struct ColumnBatch<'b, 'a, S> {
    plan: &'b ColumnPlan,
    source: &'b mut S,
    evaluator: &'b mut Evaluator<'a>,
    lanes: SelectionVector,
    left_over: RoaringBitmap,
    /// For the vectors. Rows are left over where it is refused, since items are read one by one.
    memory: Reservation,
}

impl<'b, 'a, S: ColumnSource> ColumnBatch<'b, 'a, S> {
    /// Applies the plan's JOIN and conditions to `rows`.
    pub fn filter(
        plan: &'b ColumnPlan,
        rows: &RoaringBitmap,
        source: &'b mut S,
        evaluator: &'b mut Evaluator<'a>,
    ) -> Result<Self, S::Error> {
        let mut batch = Self {
            memory: (evaluator.memory()).reserve("a column", "narrow the WHERE clause"),
            lanes: SelectionVector::of(rows),
            left_over: RoaringBitmap::new(),
            plan,
            source,
            evaluator,
        };
        let conditions = plan.conditions.iter();
        for condition in conditions.clone().filter(|one| !one.needs_elements()) {
            batch.test(condition)?;
        }
        if let Some(path) = &plan.join {
            batch.join(path)?;
        }
        for condition in conditions.filter(|one| one.needs_elements()) {
            batch.test(condition)?;
        }
        batch.left_over |= batch.lanes.take_rechecks();
        Ok(batch)
    }

    /// The rows that pass or are left over.
    pub fn into_rows(self) -> RoaringBitmap {
        self.lanes.rows_with(State::Kept) | self.left_over
    }

    /// The groups of the rows that pass, and the rows that are left over.
    pub fn aggregate(mut self) -> Result<(PartialAggregate, RoaringBitmap), S::Error> {
        let plan = self.plan;
        let mut partial = PartialAggregate::default();
        // A count of a constant needs only the size of each group.
        let is_size = |&(aggregate, input): &(Aggregate, usize)| {
            aggregate == Aggregate::Count && plan.inputs[input].expr.kind.is_defined_literal()
        };
        let Some(mut keys) = self.vectors(&plan.keys)? else {
            return Ok((partial, self.left_over));
        };
        let mut inputs = Vec::from_iter(plan.inputs.iter().map(|_| None));
        for &(_, input) in plan.aggregates.iter().filter(|call| !is_size(call)) {
            if inputs[input].is_none() {
                let Some(vector) = self.known_vector(&plan.inputs[input])? else {
                    return Ok((partial, self.left_over));
                };
                inputs[input] = Some(vector);
            }
        }
        if keys.is_empty() && plan.aggregates.iter().all(is_size) {
            let counts = |_| Accumulator::Count(self.lanes.remaining() as u64);
            partial.push([], plan.aggregates.iter().map(counts));
            return Ok((partial, self.left_over));
        }
        let Some(groups) = self.groups(&mut keys) else {
            return Ok((partial, self.left_over));
        };
        let totals = plan.aggregates.iter().map(|call| match &inputs[call.1] {
            Some(input) if !is_size(call) => groups.aggregate(call.0, input).into_iter(),
            _ => groups.count().into_iter(),
        });
        let mut totals = Vec::from_iter(totals);
        let count = groups
            .members
            .iter()
            .filter(|group| group.0 != NONE)
            .count();
        partial.keys.reserve_exact(count * keys.len());
        partial.accumulators.reserve_exact(count * totals.len());
        for &(lane, _) in &groups.members {
            let accumulators = totals.iter_mut().filter_map(Iterator::next);
            if lane == NONE {
                accumulators.for_each(drop);
                continue;
            }
            let value = |key: &Vector| key.value_of(lane as usize);
            partial.push(keys.iter().map(value), accumulators);
        }
        Ok((partial, self.left_over))
    }

    /// For a DISTINCT: the rows that give a result for the first time in `order`, or may.
    pub fn first_rows(
        mut self,
        order: impl Iterator<Item = u32>,
    ) -> Result<RoaringBitmap, S::Error> {
        let keys = self.vectors(&self.plan.keys)?;
        let Some(groups) = keys.and_then(|mut keys| self.groups(&mut keys)) else {
            return Ok(self.left_over);
        };
        let mut is_unseen = Vec::from_iter(groups.members.iter().map(|group| group.0 != NONE));
        let mut unseen = is_unseen.iter().filter(|is_unseen| **is_unseen).count();
        for row in order {
            if unseen == 0 {
                break;
            }
            for &number in &groups.numbers[self.lanes.of_row(row)] {
                if is_unseen.get_mut(number as usize).is_some_and(mem::take) {
                    self.left_over.insert(row);
                    unseen -= 1;
                }
            }
        }
        Ok(self.left_over)
    }

    fn test(&mut self, condition: &Operand) -> Result<(), S::Error> {
        let truths = self.vector(condition)?;
        for (state, &code) in self.lanes.states.iter_mut().zip(&truths.codes) {
            // Without a branch, which would be mispredicted often.
            let passed = if code == TRUE { *state } else { State::Dropped };
            let is_open = (code == UNKNOWN) & (*state != State::Dropped);
            *state = if is_open { State::Recheck } else { passed };
        }
        self.memory.free();
        Ok(())
    }

    fn join(&mut self, path: &[Step]) -> Result<(), S::Error> {
        let mut counts = vec![0; self.lanes.len()];
        let mut sink = ColumnSink::counting(&self.lanes, &mut counts);
        if !self.source.read(path, self.lanes.remaining(), &mut sink)? {
            self.leave_all_over();
        }
        (self.lanes).recheck(counts.iter().map(|count| *count > S::RANKS.into()));
        self.left_over |= self.lanes.take_rechecks();
        self.lanes.join(counts);
        Ok(())
    }

    /// `None`, with all rows left over, if there is no memory for the groups.
    fn groups(&mut self, keys: &mut [Vector]) -> Option<Groups> {
        for (key, operand) in keys.iter_mut().zip(&self.plan.keys) {
            if operand.as_path().is_none() {
                deduplicate(key);
            }
        }
        let groups = Groups::of(&self.lanes, keys);
        let group_bytes = self.plan.aggregates.len() * size_of::<Accumulator>();
        if self
            .memory
            .grow(groups.members.len() * group_bytes)
            .is_err()
        {
            self.leave_all_over();
            return None;
        }
        Some(groups)
    }

    fn leave_all_over(&mut self) {
        self.lanes.recheck(std::iter::repeat(true));
        self.left_over |= self.lanes.take_rechecks();
    }

    fn vectors(&mut self, operands: &[Operand]) -> Result<Option<Vec<Vector>>, S::Error> {
        operands.iter().map(|one| self.known_vector(one)).collect()
    }

    /// Leaves over the rows for which the operand is unknown. `None` if no row remains, as when the
    /// budget has refused the vector, which must then not be kept.
    fn known_vector(&mut self, operand: &Operand) -> Result<Option<Vector>, S::Error> {
        let vector = self.vector(operand)?;
        if vector.has_unknown {
            (self.lanes).recheck(vector.codes.iter().map(|code| *code == UNKNOWN));
            self.left_over |= self.lanes.take_rechecks();
        }
        Ok((self.lanes.remaining() > 0).then_some(vector))
    }

    fn vector(&mut self, operand: &Operand) -> Result<Vector, S::Error> {
        let (lanes, remaining) = (self.lanes.len(), self.lanes.remaining());
        let mut inputs = Vec::new();
        for path in &operand.paths {
            self.evaluator.check_interrupt()?;
            let is_of_elements = path.contains(&Step::AnyElement);
            let mut sink = ColumnSink::new(&self.lanes, is_of_elements, operand.needle.as_ref());
            let is_read = remaining > 0 && self.source.read(path, remaining, &mut sink)?;
            let input = sink.finish();
            if !is_read || self.memory.grow(input.memory_bytes()).is_err() {
                return Ok(Vector::filled(lanes, UNKNOWN));
            }
            inputs.push(input);
        }
        if let Some(path) = inputs.pop_if(|_| operand.as_path().is_some()) {
            return Ok(path);
        }
        let bytes_max = self.evaluator.memory().share_bytes() / 8;
        let output = Vector::compute(operand, inputs, &self.lanes, bytes_max, self.evaluator)?;
        Ok(match self.memory.grow(output.memory_bytes()) {
            Ok(()) => output,
            Err(_) => Vector::filled(lanes, UNKNOWN),
        })
    }
}
