//! Runs with a bucket: a store with a continuous backup, and a cluster.

mod backup;
mod cluster;
mod history;
mod witness;
mod writes;
