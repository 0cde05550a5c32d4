//! Binds a parsed statement's names, numbers its item paths, and takes its aggregates apart.

use std::collections::BTreeMap;
use std::mem;
use std::sync::Arc;

use lumbung_json::{Path, Step, Value};

use super::order::{self, Column};
use crate::aggregate::Aggregate;
use crate::error::{Error, Result};
use crate::item::{ItemPath, MemberNumbers};
use crate::syntax::tree::{Expr, Form, Kind, Reduction, Select, Source, Statement};

/// Resolves the statement in place, and returns the paths and members that it refers to.
pub(super) fn resolve(
    text: &str,
    statement: &mut Statement,
) -> Result<(Vec<ItemPath>, MemberNumbers)> {
    let mut resolver = Resolver {
        text,
        ..Resolver::default()
    };
    let columns = order::columns_of_terms(statement);
    order::spell_out_distances(statement)?;
    let is_object = |select: &Select| matches!(select.output.kind, Kind::Object(_));
    let was_object = is_object(&statement.select);
    resolver.select(&mut statement.select, true)?;
    // An object that is itself a GROUP BY term has lost its columns.
    let has_columns = was_object == is_object(&statement.select);
    for ((term, _), column) in statement.order_by.iter_mut().zip(&columns) {
        resolver.sort_term(term, column.filter(|_| has_columns), &mut statement.select)?;
    }
    statement.order_refusal = order::service_refusal(text, statement, &columns);
    statement.indexer_refusal = resolver.indexer_refusal;
    Ok((resolver.paths, resolver.members))
}

fn varies_by_row(expr: &Expr) -> bool {
    let is_row = |kind: &Kind| matches!(kind, Kind::Item | Kind::Path(_) | Kind::Variable(_));
    expr.find(&is_row).is_some()
}

/// What a name stands for.
#[derive(Clone, Copy)]
enum Meaning {
    Item,
    Path(usize),
    Variable(usize),
}

impl Meaning {
    /// The meaning of a name for `expr`, if that needs no variable.
    fn of(expr: &Expr) -> Option<Self> {
        match expr.kind {
            Kind::Item => Some(Self::Item),
            Kind::Path(number) => Some(Self::Path(number)),
            _ => None,
        }
    }

    fn kind(self) -> Kind {
        match self {
            Self::Item => Kind::Item,
            Self::Path(number) => Kind::Path(number),
            Self::Variable(slot) => Kind::Variable(slot),
        }
    }
}

#[derive(Default)]
struct Resolver<'t> {
    text: &'t str,
    /// The sources in scope, outermost first. A source's position is its variable's slot.
    scope: Vec<(Option<Arc<str>>, Meaning)>,
    level: usize,
    paths: Vec<ItemPath>,
    path_numbers: BTreeMap<Path, usize>,
    members: MemberNumbers,
    indexer_refusal: Option<Error>,
}

impl Resolver<'_> {
    fn invalid(&self, expr: &Expr, message: impl Into<String>) -> Error {
        Error::invalid(message).at(self.text, expr.span.start)
    }

    /// Resolves a SELECT and leaves its sources in scope. If `from_container`, the name that its
    /// FROM begins with is the container's, whatever it is.
    fn select(&mut self, select: &mut Select, from_container: bool) -> Result<()> {
        let first_slot = self.scope.len();
        select.level = self.level;
        let source_count = select.sources.len();
        for (index, source) in mem::take(&mut select.sources).into_iter().enumerate() {
            self.source(select, source, first_slot, from_container && index == 0)?;
        }
        match (select.form, self.scope.last()) {
            (Form::Star, Some((_, meaning))) if source_count == 1 && select.group_by.is_empty() => {
                select.output.kind = meaning.kind()
            }
            (Form::Star, _) => {
                let message = "SELECT * needs a FROM, and no JOIN or GROUP BY; name what to select";
                return Err(self.invalid(&select.output, message));
            }
            _ => self.expr(&mut select.output, true)?,
        }
        for expr in select.filter.iter_mut().chain(&mut select.group_by) {
            self.expr(expr, false)?;
        }
        let has_aggregates = select
            .output
            .find(&|kind| matches!(kind, Kind::Aggregate(..)))
            .is_some();
        if has_aggregates || !select.group_by.is_empty() {
            let mut output = mem::take(&mut select.output);
            self.group(&mut output, select, first_slot)?;
            select.output = output;
        }
        Ok(())
    }

    /// Resolves an ORDER BY term of the resolved `select`, one of whose columns it may be.
    fn sort_term(
        &mut self,
        term: &mut Expr,
        column: Option<Column>,
        select: &mut Select,
    ) -> Result<()> {
        if let Some(reference @ (Column::Named(place) | Column::Repeated(place))) = column
            && let Some(column) = select.columns().get(place)
        {
            if reference == Column::Named(place) && column.find(&Kind::is_random).is_some() {
                let message =
                    "ORDER BY would call this column's RAND again; select it in a subquery in FROM";
                return Err(self.invalid(term, message));
            }
            // A distance's name has been spelled out as a score, which is not the column's value.
            if reference == Column::Repeated(place) || term.search().is_none() {
                term.kind = column.kind.clone();
                return Ok(());
            }
        }
        self.expr(term, select.is_grouped())?;
        if select.group_by.is_empty() {
            return Ok(());
        }
        self.group(term, select, 0)
    }

    fn source(
        &mut self,
        select: &mut Select,
        mut source: Source,
        first_slot: usize,
        from_container: bool,
    ) -> Result<()> {
        let mut taken = self
            .scope
            .iter()
            .skip(first_slot)
            .filter_map(|(name, _)| name.as_ref());
        if let Some(name) = taken.find(|name| Some(*name) == source.alias.as_ref()) {
            let message = format!("two sources are named `{name}`; give one another name");
            return Err(self.invalid(&source.expr, message));
        }
        let Kind::Subquery(reduction @ Reduction::Only, inner) = &mut source.expr.kind else {
            select.reads_items |= from_container && self.name_container(&mut source.expr)?;
            self.expr(&mut source.expr, false)?;
            let meaning = Meaning::of(&source.expr).filter(|_| !source.each);
            self.bind(select, source, meaning);
            return Ok(());
        };
        *reduction = Reduction::Array;
        self.subquery(inner, from_container)?;
        select.reads_items |= inner.reads_items;
        let meaning = Meaning::of(&inner.output).filter(|_| !inner.combines_rows());
        if !mem::replace(&mut source.each, true) {
            self.bind(select, source, meaning);
            return Ok(());
        }
        // `x IN (subquery)` walks each of the subquery's rows.
        let row = Expr {
            kind: Kind::Variable(self.scope.len()),
            span: source.expr.span,
        };
        let elements = Source {
            alias: source.alias.take(),
            expr: row,
            each: true,
            slot: 0,
        };
        self.bind(select, source, None);
        self.bind(select, elements, None);
        Ok(())
    }

    fn bind(&mut self, select: &mut Select, mut source: Source, meaning: Option<Meaning>) {
        source.slot = self.scope.len();
        self.scope.push((
            source.alias.clone(),
            meaning.unwrap_or(Meaning::Variable(source.slot)),
        ));
        if source.each || source.expr.kind != Kind::Item {
            select.sources.push(source);
        }
    }

    /// Makes the name at the head of a path stand for the item, and says whether there is one.
    fn name_container(&self, expr: &mut Expr) -> Result<bool> {
        match &mut expr.kind {
            Kind::Name(_) => expr.kind = Kind::Item,
            Kind::Index(parts) => {
                let [base, _] = &mut **parts;
                return self.name_container(base);
            }
            Kind::Array(_) | Kind::Parameter(_) => return Ok(false),
            _ => return Err(self.invalid(expr, "FROM needs a name, a path or a subquery")),
        }
        Ok(true)
    }

    fn subquery(&mut self, select: &mut Select, from_container: bool) -> Result<()> {
        let scope_len = self.scope.len();
        self.level += 1;
        self.select(select, from_container)?;
        self.level -= 1;
        self.scope.truncate(scope_len);
        Ok(())
    }

    fn expr(&mut self, expr: &mut Expr, aggregates_allowed: bool) -> Result<()> {
        let is_aggregate = matches!(expr.kind, Kind::Aggregate(..));
        if is_aggregate && !aggregates_allowed {
            let message = "an aggregate belongs in the SELECT clause or the ORDER BY of a GROUP BY, outside other aggregates";
            return Err(self.invalid(expr, message));
        }
        if let Kind::Subquery(_, select) = &mut expr.kind {
            return self.subquery(select, false);
        }
        if let Some(path) = self.spelled_path(expr).filter(|path| !path.is_empty()) {
            expr.kind = self.number_path(path);
            return Ok(());
        }
        for child in expr.children_mut() {
            self.expr(child, aggregates_allowed && !is_aggregate)?;
        }
        match &mut expr.kind {
            Kind::Name(name) => match self.meaning(name) {
                Some(meaning) => expr.kind = meaning.kind(),
                None => {
                    let message = format!(
                        "`{name}` is not defined; begin a path with a name from FROM, \
                         as in c.{name}, and put text in quotes"
                    );
                    return Err(self.invalid(expr, message));
                }
            },
            Kind::DocumentId(item) if item.kind != Kind::Item => {
                return Err(self.invalid(item, "DOCUMENTID takes the item, as in DOCUMENTID(c)"));
            }
            // Only the first, since placing an error takes a pass over the text.
            Kind::Index(parts)
                if self.indexer_refusal.is_none() && parts.last().is_some_and(varies_by_row) =>
            {
                let message = "a 'member indexer' that varies by row is not supported; put a literal or a parameter in the brackets";
                self.indexer_refusal = Some(self.invalid(expr, message));
            }
            // Counting the item needs none of it parsed.
            Kind::Aggregate(Aggregate::Count, input) if input.kind == Kind::Item => {
                input.kind = Kind::Literal(true.into());
            }
            _ => {}
        }
        Ok(())
    }

    fn meaning(&self, name: &str) -> Option<Meaning> {
        let source = self
            .scope
            .iter()
            .rfind(|(alias, _)| alias.as_deref() == Some(name));
        source.map(|(_, meaning)| *meaning)
    }

    /// The path of the item that an unresolved expression spells out with literal keys.
    fn spelled_path(&self, expr: &Expr) -> Option<Path> {
        match &expr.kind {
            Kind::Item => Some(Vec::new()),
            Kind::Name(name) => match self.meaning(name)? {
                Meaning::Item => Some(Vec::new()),
                Meaning::Path(number) => self.paths.get(number).map(ItemPath::steps),
                Meaning::Variable(_) => None,
            },
            Kind::Index(parts) => {
                let [base, key] = &**parts;
                let Kind::Literal(key) = &key.kind else {
                    return None;
                };
                let mut path = self.spelled_path(base)?;
                path.push(key.to_step()?);
                Some(path)
            }
            _ => None,
        }
    }

    fn number_path(&mut self, path: Path) -> Kind {
        if let Some(&number) = self.path_numbers.get(&path) {
            return Kind::Path(number);
        }
        let Some((Step::Member(member), rest)) = path.split_first() else {
            return Kind::Literal(Value::Undefined);
        };
        let next_member_number = self.members.len();
        let member_number = *self
            .members
            .entry(Arc::clone(member))
            .or_insert(next_member_number);
        let number = self.paths.len();
        self.paths.push(ItemPath {
            member: Arc::clone(member),
            member_number,
            rest: rest.to_vec(),
        });
        self.path_numbers.insert(path, number);
        Kind::Path(number)
    }

    /// Rewrites a grouped SELECT's output in terms of its GROUP BY values and aggregates.
    fn group(&self, expr: &mut Expr, select: &mut Select, first_slot: usize) -> Result<()> {
        let level = select.level;
        if let Some(index) = select.group_by.iter().position(|key| key == expr) {
            expr.kind = Kind::Grouped { level, index };
            return Ok(());
        }
        let varies_by_row = match &mut expr.kind {
            Kind::Aggregate(aggregate, input) => {
                let index = select.group_by.len() + select.aggregates.len();
                select.aggregates.push((*aggregate, mem::take(input)));
                expr.kind = Kind::Grouped { level, index };
                false
            }
            Kind::Item | Kind::Path(_) => select.reads_items,
            Kind::Variable(slot) => (first_slot..self.scope.len()).contains(slot),
            _ => false,
        };
        if varies_by_row {
            let message = "this is neither in GROUP BY nor inside an aggregate; put it in one";
            return Err(self.invalid(expr, message));
        }
        expr.children_mut()
            .into_iter()
            .try_for_each(|child| self.group(child, select, first_slot))
    }
}
