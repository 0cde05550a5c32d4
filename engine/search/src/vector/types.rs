//! The choices that an embedding policy makes, under Cosmos DB's names.

use std::fmt;
use std::str::FromStr;

use lumbung_json::excerpt;
use serde::{Deserialize, Serialize};

/// How two vectors are compared.
#[derive(Debug, Clone, Copy, Default, PartialEq, Eq, Hash, Serialize, Deserialize)]
#[serde(rename_all = "lowercase", try_from = "String")]
pub enum DistanceFunction {
    /// The cosine of their angle, from -1 to 1. Higher is nearer.
    #[default]
    Cosine,
    /// The sum of their elements' products. Higher is nearer.
    DotProduct,
    /// The length of their difference. Lower is nearer.
    Euclidean,
}

/// The type of a vector's elements.
#[derive(Debug, Clone, Copy, Default, PartialEq, Eq, Hash, Serialize, Deserialize)]
#[serde(rename_all = "lowercase", try_from = "String")]
pub enum VectorDataType {
    /// IEEE 754 single precision.
    #[default]
    Float32,
    /// IEEE 754 half precision, up to 65,504 in size.
    Float16,
    /// Integers from -128 to 127.
    Int8,
    /// Integers from 0 to 255.
    Uint8,
}

/// Spells an enum's variants, and reads them in any letter case.
macro_rules! names {
    ($type:ident, $label:literal, $($variant:ident = $name:literal),+) => {
        impl fmt::Display for $type {
            fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
                f.write_str(match self {
                    $(Self::$variant => $name,)+
                })
            }
        }

        impl FromStr for $type {
            type Err = String;

            fn from_str(name: &str) -> Result<Self, String> {
                match name.to_ascii_lowercase().as_str() {
                    $($name => Ok(Self::$variant),)+
                    _ => Err(format!(
                        "invalid {}:{}; use one of {}",
                        $label,
                        excerpt(name),
                        [$($name),+].join(", ")
                    )),
                }
            }
        }

        impl TryFrom<String> for $type {
            type Error = String;

            fn try_from(name: String) -> Result<Self, String> {
                name.parse()
            }
        }
    };
}

names!(
    DistanceFunction,
    "DistanceFunction",
    Cosine = "cosine",
    DotProduct = "dotproduct",
    Euclidean = "euclidean"
);
names!(
    VectorDataType,
    "DataType",
    Float32 = "float32",
    Float16 = "float16",
    Int8 = "int8",
    Uint8 = "uint8"
);
