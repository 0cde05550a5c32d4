//! The names of the search functions. Their results depend on the container's policy for the path
//! that they are given, so the evaluator runs them itself.

use super::function::{Function, MANY, Search, search};

pub(super) static TABLE: &[Function] = &[
    search("VECTORDISTANCE", 2..=4, Search::Distance),
    search("_VECTORSCORE", 2..=4, Search::VectorScore),
    search("FULLTEXTCONTAINS", 2..=2, Search::ContainsAll),
    search("FULLTEXTCONTAINSALL", 2..=MANY, Search::ContainsAll),
    search("FULLTEXTCONTAINSANY", 2..=MANY, Search::ContainsAny),
    search("_FULLTEXTWORDCOUNT", 1..=1, Search::WordCount),
    search("_FULLTEXTSCORE", 5..=5, Search::TextScore),
    search("FULLTEXTSCORE", 2..=MANY, Search::Bm25),
    search("RRF", 2..=MANY, Search::Fusion),
];
