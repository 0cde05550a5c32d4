//! The full-text functions.

use std::sync::Arc;

use lumbung_json::{Path, Step, Value};
use lumbung_search::text::{Analyzer, Bm25, Document, Language, Statistics, Term};

use crate::error::{Error, Result};
use crate::eval::evaluator::Evaluator;
use crate::item::{Item, NO_ITEM};
use crate::syntax::tree::Expr;

const TERMS_MAX: usize = 1024;
/// Each keeps up to 16 KiB of stems.
const FUZZY_WORDS_MAX: usize = 64;
/// Analysing so many bytes takes about as long as one operator.
const BYTES_PER_WORK: usize = 4;
/// A fuzzy word is stemmed in about so many spellings.
const FUZZY_WORK_FACTOR: usize = 400;

/// The terms to look for in the text at one path.
#[derive(Clone, Debug, PartialEq)]
pub struct TextQuery {
    /// Where the text is.
    pub path: Path,
    /// How it is analysed.
    pub language: Language,
    /// Words, phrases and fuzzy terms.
    pub terms: Arc<Vec<Term>>,
}

impl TextQuery {
    /// Its statistics of no items.
    pub fn no_statistics(&self) -> Statistics {
        Statistics {
            hits: vec![0; self.terms.len()],
            ..Statistics::default()
        }
    }
}

impl Evaluator<'_> {
    /// Adds an item to statistics that began as [those of no items](TextQuery::no_statistics).
    pub fn add_to_statistics(
        &mut self,
        query: &TextQuery,
        item: &dyn Item,
        statistics: &mut Statistics,
    ) -> Result<()> {
        statistics.documents += 1;
        let text = self.value_at(item, &query.path)?;
        if let Some(document) = self.analyze(&text, query.language, query.terms.len())? {
            statistics.words += u64::from(document.word_count());
            for (hits, term) in statistics.hits.iter_mut().zip(&*query.terms) {
                *hits += u64::from(document.frequency(term) > 0);
            }
        }
        Ok(())
    }

    /// Whether the item's text has any of the terms.
    pub(crate) fn has_any_term(&mut self, query: &TextQuery, item: &dyn Item) -> Result<bool> {
        let text = self.value_at(item, &query.path)?;
        let document = self.analyze(&text, query.language, query.terms.len())?;
        let is_found =
            |document: &Document| query.terms.iter().any(|term| document.frequency(term) > 0);
        Ok(document.is_some_and(is_found))
    }

    /// Binds a path of the item and constant terms.
    pub(crate) fn text_query(&mut self, text: &Expr, terms: &[Expr]) -> Result<TextQuery> {
        let (path, terms) = (self.searched_path(text)?, self.term_values(terms, NO_ITEM)?);
        let language = self.language_at(Some(&path));
        let terms = self.terms(terms, language)?;
        Ok(TextQuery {
            path,
            language,
            terms,
        })
    }

    /// Whether the text has all terms or, unless `needs_all`, any.
    pub(super) fn contains(
        &mut self,
        arguments: &[Expr],
        item: &dyn Item,
        needs_all: bool,
    ) -> Result<Option<bool>> {
        let (text, language, terms) = self.text_argument(arguments, item)?;
        let terms = self.term_values(terms, item)?;
        if !terms
            .iter()
            .all(|term| matches!(term, Value::String(_) | Value::Object(_)))
        {
            return Ok(None);
        }
        let terms = self.terms(terms, language)?;
        Ok(self.analyze(&text, language, terms.len())?.map(|document| {
            let is_found = |term: &Term| document.frequency(term) > 0;
            match needs_all {
                true => Term::required(&terms).all(is_found),
                false => terms.iter().any(is_found),
            }
        }))
    }

    pub(super) fn word_count(&mut self, arguments: &[Expr], item: &dyn Item) -> Result<u64> {
        let (text, language, _) = self.text_argument(arguments, item)?;
        let document = self.analyze(&text, language, 0)?;
        Ok(document.map_or(0, |document| document.word_count().into()))
    }

    pub(super) fn text_score(&mut self, arguments: &[Expr], item: &dyn Item) -> Result<f64> {
        let (text, language, rest) = self.text_argument(arguments, item)?;
        let (terms, given) = rest.split_at(rest.len().min(1));
        let terms = self.term_values(terms, item)?;
        let terms = self.terms(terms, language)?;
        let bm25 = Bm25::new(&self.given_statistics(given, terms.len(), item)?);
        self.bm25(&text, language, &terms, &bm25)
    }

    pub(super) fn bm25(
        &mut self,
        text: &Value,
        language: Language,
        terms: &[Term],
        bm25: &Bm25,
    ) -> Result<f64> {
        let document = self.analyze(text, language, terms.len())?;
        Ok(document.map_or(0.0, |document| {
            let frequencies = terms.iter().map(|term| document.frequency(term));
            bm25.score(document.word_count(), frequencies)
        }))
    }

    pub(super) fn given_statistics(
        &mut self,
        given: &[Expr],
        terms: usize,
        item: &dyn Item,
    ) -> Result<Statistics> {
        let values = given.iter().map(|expr| self.eval(expr, item));
        let count = |value: &Value| u64::try_from(value.as_i64()?).ok();
        let read = |values: &[Value]| match values {
            [documents, words, Value::Array(hits)] if hits.len() == terms => Some(Statistics {
                documents: count(documents)?,
                words: count(words)?,
                hits: hits.iter().map(count).collect::<Option<_>>()?,
            }),
            _ => None,
        };
        read(&values.collect::<Result<Vec<_>>>()?).ok_or_else(|| {
            Error::invalid("_FullTextScore needs the counts of items and of words, and an array of each term's hits")
        })
    }

    /// The first argument's value and language, and the other arguments.
    fn text_argument<'e>(
        &mut self,
        arguments: &'e [Expr],
        item: &dyn Item,
    ) -> Result<(Value, Language, &'e [Expr])> {
        let (text, rest) =
            (arguments.split_first()).ok_or_else(|| Error::internal("a call has no text"))?;
        let language = self.language_at(self.named_path(text).as_deref());
        Ok((self.eval(text, item)?, language, rest))
    }

    fn language_at(&self, path: Option<&[Step]>) -> Language {
        let mut stated = self.search_policy.languages.iter();
        let stated = stated.find(|(own, _)| Some(own.as_slice()) == path);
        stated.map_or(self.search_policy.default_language, |(_, language)| {
            *language
        })
    }

    /// An array stands for its elements.
    pub(crate) fn term_values(&mut self, terms: &[Expr], item: &dyn Item) -> Result<Vec<Value>> {
        let mut values = Vec::new();
        for term in terms {
            match self.eval(term, item)? {
                Value::Array(elements) => values.extend(elements.iter().cloned()),
                value => values.push(value),
            }
            if values.len() > TERMS_MAX {
                return Err(Error::limit(format!(
                    "a full-text function takes at most {TERMS_MAX} terms"
                )));
            }
        }
        Ok(values)
    }

    fn terms(&mut self, values: Vec<Value>, language: Language) -> Result<Arc<Vec<Term>>> {
        let env = &mut self.env;
        env.terms.get_or_make((values, language), |(values, _)| {
            let analyzer =
                (env.analyzers.entry(language)).or_insert_with(|| Analyzer::new(language));
            let mut fuzzy_words = 0;
            let terms = values.iter().map(|value| {
                let (text, distance) = spelling_of(value)?;
                let factor = if distance > 0 { FUZZY_WORK_FACTOR } else { 1 };
                env.budget
                    .spend(factor * (1 + text.len() / BYTES_PER_WORK))?;
                let term = (analyzer.term(text, distance))
                    .map_err(|cause| Error::invalid(cause.to_string()))?;
                fuzzy_words += if distance > 0 { term.words().len() } else { 0 };
                match fuzzy_words <= FUZZY_WORDS_MAX {
                    true => Ok(term),
                    false => Err(Error::limit(format!(
                        "a full-text function takes at most {FUZZY_WORDS_MAX} fuzzy words"
                    ))),
                }
            });
            terms.collect()
        })
    }

    /// `None` for what is no string. Pays for looking up so many `terms` too.
    fn analyze(
        &mut self,
        text: &Value,
        language: Language,
        terms: usize,
    ) -> Result<Option<&Document>> {
        let Some(text) = text.as_str() else {
            return Ok(None);
        };
        self.env
            .budget
            .spend((1 + terms) * (1 + text.len() / BYTES_PER_WORK))?;
        let analyzer =
            (self.env.analyzers.entry(language)).or_insert_with(|| Analyzer::new(language));
        Ok(Some(analyzer.analyze(text)))
    }
}

/// A term's text, and how many edits it allows.
fn spelling_of(term: &Value) -> Result<(&str, u8)> {
    fn fuzzy(term: &Value) -> Option<(&str, u8)> {
        let distance = term.step(&"distance".into())?.as_i64()?.try_into().ok()?;
        let has_no_more = term.as_object()?.len() == 2;
        Some((term.step(&"term".into())?.as_str()?, distance)).filter(|_| has_no_more)
    }
    let spelling = term.as_str().map(|text| (text, 0)).or_else(|| fuzzy(term));
    spelling.ok_or_else(|| {
        Error::invalid(r#"a full-text term is a string, or an object such as {"term": "bycycle", "distance": 2}"#)
    })
}
