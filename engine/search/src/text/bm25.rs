//! Okapi BM25, with the inverse document frequency that cannot go negative.

/// How soon more occurrences of a term stop raising the score.
const K1: f64 = 1.2;
/// How much a long text lowers it.
const B: f64 = 0.75;

/// What a score needs to know of all the items that are searched.
#[derive(Debug, Clone, Default, PartialEq, Eq)]
pub struct Statistics {
    /// How many items there are, with or without text.
    pub documents: u64,
    /// The sum of their word counts.
    pub words: u64,
    /// For each term, how many of them have it.
    pub hits: Vec<u64>,
}

impl Statistics {
    /// Takes in the statistics of other items, for the same terms.
    pub fn add(&mut self, other: &Self) {
        self.documents = self.documents.saturating_add(other.documents);
        self.words = self.words.saturating_add(other.words);
        self.hits.resize(self.hits.len().max(other.hits.len()), 0);
        for (sum, hits) in self.hits.iter_mut().zip(&other.hits) {
            *sum = sum.saturating_add(*hits);
        }
    }
}

/// Scores texts for one list of terms.
#[derive(Debug, Clone, PartialEq)]
pub struct Bm25 {
    /// For each term, the score that ever more occurrences approach.
    weights: Vec<f64>,
    damping_per_word: f64,
}

impl Bm25 {
    /// Takes any statistics, even ones that contradict themselves.
    pub fn new(statistics: &Statistics) -> Self {
        let weight = |&hits: &u64| {
            let misses = statistics.documents.saturating_sub(hits);
            ((misses as f64 + 0.5) / (hits as f64 + 0.5)).ln_1p() * (K1 + 1.0)
        };
        let words_mean = statistics.words.max(1) as f64 / statistics.documents.max(1) as f64;
        Self {
            weights: statistics.hits.iter().map(weight).collect(),
            damping_per_word: K1 * B / words_mean,
        }
    }

    /// The same for groups of terms that always occur together, given each term's group from 0.
    pub fn merged(&self, group_of_term: &[usize]) -> Self {
        let mut weights = vec![0.0; group_of_term.len()];
        for (weight, &group) in self.weights.iter().zip(group_of_term) {
            if let Some(sum) = weights.get_mut(group) {
                *sum += weight;
            }
        }
        Self { weights, ..*self }
    }

    /// The score of a text with one frequency for each term. It is 0 if they all are, and else
    /// finite and above 0.
    pub fn score(&self, word_count: u32, frequencies: impl IntoIterator<Item = u32>) -> f64 {
        let terms = frequencies.into_iter().enumerate();
        terms.fold(0.0, |score, (term, frequency)| {
            score + self.term_score(term, word_count, frequency)
        })
    }

    /// What the term with this number adds to a score. One that the statistics lack adds nothing.
    #[inline]
    pub fn term_score(&self, term: usize, word_count: u32, frequency: u32) -> f64 {
        let damping = K1 * (1.0 - B) + self.damping_per_word * f64::from(word_count);
        let frequency = f64::from(frequency);
        let weight = self.weights.get(term);
        weight.map_or(0.0, |weight| weight * frequency / (frequency + damping))
    }
}
