//! The skewed choice of keys in YCSB.

use fastrand::Rng;

/// YCSB's default skew.
const EXPONENT: f64 = 0.99;

/// Draws rank `r`, from 0, with a chance in proportion to `1 / (r + 1)^0.99`.
pub struct Zipfian {
    cumulative_weights: Vec<f64>,
}

impl Zipfian {
    pub fn new(ranks: usize) -> Self {
        let weights = (1..=ranks).map(|rank| (rank as f64).powf(-EXPONENT));
        let sums = weights.scan(0.0, |sum, weight| {
            *sum += weight;
            Some(*sum)
        });
        Self {
            cumulative_weights: sums.collect(),
        }
    }

    pub fn draw(&self, rng: &mut Rng) -> usize {
        let point = rng.f64() * self.cumulative_weights.last().unwrap_or(&0.0);
        self.cumulative_weights.partition_point(|&sum| sum < point)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_first_rank_is_drawn_about_ten_times_as_often_as_the_tenth() {
        let (zipfian, mut rng) = (Zipfian::new(100), Rng::with_seed(1));
        let mut draws = [0.0_f64; 100];
        for _ in 0..200_000 {
            draws[zipfian.draw(&mut rng)] += 1.0;
        }
        assert!((draws[0] / draws[9] - 9.77).abs() < 0.5, "{draws:?}");
        assert!(draws[99] > 0.0);
    }
}
