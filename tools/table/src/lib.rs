//! Serves a Lumbung store over the Table API of Azure Cosmos DB.

mod service;

pub use lumbung_server::{AccountKey, Certificate, Limits, Server};
pub use service::TableService;
