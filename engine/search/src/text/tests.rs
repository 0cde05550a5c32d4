use super::*;

fn stems(language: Language, text: &str) -> String {
    Vec::from_iter(Analyzer::new(language).analyze(text).stems()).join(" ")
}

fn frequency(text: &str, term: &str, distance: u8) -> u32 {
    let mut analyzer = Analyzer::new(Language::English);
    let term = analyzer.term(term, distance).unwrap();
    analyzer.analyze(text).frequency(&term)
}

/// Stored indexes hold these stems: if one changes, raise `ANALYZER_VERSION`.
#[test]
fn each_language_stems() {
    for (code, text, expected) in [
        (
            "en-US",
            "The farmer’s Granaries aren’t FULL",
            "farmer granari full",
        ),
        ("en-US", "3.5 kg, 7 e-mails; 米", "3.5 kg mail 米"),
        ("fr-FR", "Les chevaux de l’ÉCOLE", "le cheval de écol"),
        ("de-DE", "Die Häuser der Straßen", "die haus der strass"),
        ("it-IT", "I gatti dell'isola", "i gatt isol"),
        ("pt-PT", "Os meninos cantavam", "os menin cant"),
        ("pt-BR", "As meninas cantaram", "as menin cant"),
        ("es-ES", "Las canciones rápidas", "las cancion rap"),
    ] {
        assert_eq!(stems(code.parse().unwrap(), text), expected);
    }
}

#[test]
fn languages_are_named_by_their_codes() {
    for language in Language::ALL {
        assert_eq!(language.to_string().parse(), Ok(language));
    }
    let error = "nl-NL".parse::<Language>().unwrap_err().to_string();
    assert!(error.contains("\"nl-NL\"; use one of en-US, "), "{error}");
}

#[test]
fn phrases_skip_stop_words_and_may_overlap() {
    for (text, term, expected) in [
        ("United States, united states", "united state", 2),
        ("states united", "united states", 0),
        ("united rice states", "united states", 0),
        ("a sack of the rice", "sacks with rice", 1),
        ("rice rice rice rice", "rice rice", 3),
        ("rice rice corn rice rice rice corn", "rice rice corn", 2),
        ("the rice", "the", 0),
        ("rice", "?", 0),
    ] {
        assert_eq!(frequency(text, term, 0), expected, "{term} in {text}");
    }
}

#[test]
fn fuzzy_words_meet_stems() {
    for (text, term, distance, expected) in [
        ("bicycle bicycles", "bycycle", 2, 2),
        ("bicycle", "bycycle", 0, 0),
        ("bicycle", "bycyble", 1, 0),
        ("market", "markes", 1, 1),
        ("information", "informatiom", 1, 1),
        ("running", "runnimg", 1, 1),
        ("running", "runnng", 1, 1),
        ("running", "runnimg", 0, 0),
        ("universities", "universitiess", 1, 1),
        ("corn cor acorn born cob", "corn", 1, 4),
        ("café", "cafx", 1, 1),
        ("red bicycles, blue bicycles", "rad bycycle", 1, 1),
    ] {
        assert_eq!(frequency(text, term, distance), expected, "{term}");
    }
}

#[test]
fn terms_have_limits() {
    let mut analyzer = Analyzer::new(Language::English);
    assert_eq!(analyzer.term("rice", 3), Err(TermError::Distance(3)));
    for text in ["rice ".repeat(129), "r".repeat(TERM_BYTES_MAX + 1)] {
        assert_eq!(analyzer.term(&text, 0), Err(TermError::TooLong));
    }
    assert_eq!(frequency(&"rice ".repeat(200), &"rice ".repeat(128), 0), 73);
    assert_eq!(frequency(&"ré".repeat(9000), &"ré".repeat(100), 0), 1);
}

#[test]
fn the_cache_changes_no_stem_and_is_bounded() {
    let mut random = fastrand::Rng::with_seed(1);
    let mut used = Analyzer::new(Language::English);
    for _ in 0..30_000 {
        let root = String::from_iter((0..random.usize(1..6)).map(|_| random.char('a'..='i')));
        let word = root
            + random
                .choice(["", "s", "ing", "é", "ationalizations"])
                .unwrap();
        let stem = String::from_iter(used.analyze(&word).stems());
        assert_eq!(stem, stems(Language::English, &word));
    }
    assert!((500_000..600_000).contains(&used.heap_bytes()));
}

#[test]
fn bm25_follows_its_formula() {
    let bm25 = Bm25::new(&Statistics {
        documents: 10,
        words: 100,
        hits: vec![2, 5],
    });
    let expected = 4.4_f64.ln() * 3.0 * 2.2 / (3.0 + 1.2 * 1.75) + 2_f64.ln() * 2.2 / 3.1;
    assert!((bm25.score(20, [3, 1]) - expected).abs() < 1e-12);
}

#[test]
fn any_statistics_give_a_positive_score_for_a_match_only() {
    let extremes = [0, 1, u64::MAX];
    for documents in extremes {
        for words in extremes {
            for hits in extremes {
                let bm25 = Bm25::new(&Statistics {
                    documents,
                    words,
                    hits: vec![hits],
                });
                for word_count in [0, u32::MAX] {
                    let score = bm25.score(word_count, [1]);
                    assert!(score.is_finite() && score > 0.0);
                    assert_eq!(bm25.score(word_count, [0, 9]).to_bits(), 0);
                }
            }
        }
    }
}
