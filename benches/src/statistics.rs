//! What several measurements come to.

/// The middle one of `figures`, or the higher of the two middle ones.
pub fn median(figures: impl IntoIterator<Item = f64>) -> Option<f64> {
    let mut figures = Vec::from_iter(figures);
    figures.sort_by(f64::total_cmp);
    figures.get(figures.len() / 2).copied()
}
