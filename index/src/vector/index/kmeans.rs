//! Finds the centroids of a table's clusters, by Lloyd's method on a sample.

use super::arithmetic::{Rounded, vectorized};
use super::codes::Centroid;

const ROUNDS: usize = 4;
pub(super) const SAMPLES_PER_CLUSTER: usize = 48;
const CLUSTERS_MAX: usize = 512;

/// With about as many clusters as each has vectors, choosing among them costs little beside
/// scanning them, and so does assigning the vectors.
pub(super) fn cluster_count(vectors: usize) -> usize {
    (vectors.isqrt()).min(vectors / 64).clamp(1, CLUSTERS_MAX)
}

/// At most `count` centroids, starting from the first points of a sample that is in random order.
pub(super) fn train(sample: &[Rounded], count: usize) -> Vec<Centroid> {
    let seed = |point: &Rounded| Centroid::near(&Vec::from_iter(point.elements()));
    let mut centroids = Vec::from_iter(sample.iter().take(count).map(seed));
    for _ in 0..ROUNDS {
        let mut members = Vec::from_iter(sample.iter().map(|it| (nearest(&centroids, it), it)));
        members.sort_by_key(|&(cluster, _)| cluster);
        let clusters = members.chunk_by(|a, b| a.0 == b.0);
        centroids = clusters.map(mean).collect();
    }
    centroids
}

fn mean(members: &[(u32, &Rounded)]) -> Centroid {
    let (mut mean, share) = (Vec::new(), 1.0 / members.len() as f32);
    vectorized!(for (_, point) in members {
        mean.resize(point.multiples().len(), 0.0);
        for (sum, element) in mean.iter_mut().zip(point.elements()) {
            *sum += share * element;
        }
    });
    Centroid::near(&mean)
}

/// The number of the centroid that is nearest to a point.
pub(super) fn nearest(centroids: &[Centroid], point: &Rounded) -> u32 {
    let mut best = (0, f32::NEG_INFINITY);
    vectorized!(for (number, centroid) in (0..).zip(centroids) {
        let nearness = point.dot(&centroid.bytes) * centroid.step - centroid.square / 2.0;
        if nearness > best.1 {
            best = (number, nearness);
        }
    });
    best.0
}
