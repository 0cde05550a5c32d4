use lumbung_json::{Node, Value};

use super::VectorDataType::{Float16, Float32, Int8, Uint8};
use super::*;

/// Reads it both ways, and checks that they agree.
fn read(json: &str, data_type: VectorDataType) -> Result<Vec<f32>, String> {
    let (mut from_text, mut from_value) = (vec![9.0], vec![9.0]);
    let read = read_vector(Node::new(json.as_bytes()), data_type, &mut from_text);
    let value = Value::from_json(json.as_bytes()).unwrap();
    assert_eq!(vector_of(&value, data_type, &mut from_value), read);
    let bits = |vector: &[f32]| Vec::from_iter(vector.iter().map(|element| element.to_bits()));
    assert_eq!(bits(&from_text), bits(&from_value), "{json}");
    read.map(|()| from_text).map_err(|error| error.to_string())
}

#[test]
fn elements_are_rounded_to_their_type() {
    let singles = read(" [0.1, -0, -0.0, 1e-60, 16777217 ]", Float32);
    assert_eq!(singles, Ok(vec![0.1, 0.0, 0.0, 0.0, 16_777_216.0]));
    assert_eq!(read("[2049,65504]", Float16), Ok(vec![2048.0, 65504.0]));
    assert_eq!(read("[-128,1.27e2]", Int8), Ok(vec![-128.0, 127.0]));
    assert_eq!(read("[]", Uint8), Ok(vec![]));
    let mut random = fastrand::Rng::with_seed(1);
    for _ in 0..1000 {
        let (double, integer) = (random.f64() - 0.5, random.i64(..));
        let vector = read(&format!("[{double},{double:e},{integer}]"), Float32).unwrap();
        assert_eq!(vector[..2], [double as f32; 2]);
    }
}

#[test]
fn decimals_of_any_length_are_read_as_the_parser_reads_them() {
    let mut random = fastrand::Rng::with_seed(1);
    let mut decimal = || {
        let single = (random.f32() - 0.5) * 10_f32.powi(random.i32(-6..3));
        let halfway = f64::from(single).midpoint(single.next_up().into());
        match random.u8(..4) {
            0 => format!("{single:?}"),
            1 => format!("{:?}", f64::from(single)),
            _ => format!("{halfway:.*}", random.usize(..40)),
        }
    };
    for _ in 0..1000 {
        let elements = Vec::from_iter((0..100).map(|_| decimal()));
        let json = format!("[{}]", elements.join(","));
        let doubles = Vec::from_iter(elements.iter().map(|text| text.parse::<f64>().unwrap()));
        let value = Value::from_json(json.as_bytes()).unwrap();
        let parsed = value.as_array().unwrap().iter().flat_map(Value::as_f64);
        assert_eq!(Vec::from_iter(parsed), doubles);
        read(&json, Float32).unwrap();
    }
    for start in ["1.,", "01.5,", "-.5,", "0.5,,", "0.5x,", "0.5\u{e9},"] {
        let json = format!("[{start}0.123456789,0.123456789]");
        assert!(read_vector(Node::new(json.as_bytes()), Float32, &mut Vec::new()).is_err());
    }
}

#[test]
fn the_first_fault_is_named() {
    for (json, data_type, fault) in [
        ("{}", Float32, "it is not an array"),
        ("[1,null,true]", Float32, "element 1 is not a number"),
        ("[1,2,[[[3]]]]", Float32, "element 2 is not a number"),
        ("[1e39]", Float32, "element 0 is out of range for float32"),
        ("[65520]", Float16, "element 0 is out of range for float16"),
        ("[0,128]", Int8, "element 1 is out of range for int8"),
        ("[-1]", Uint8, "element 0 is out of range for uint8"),
        (
            "[0.5]",
            Int8,
            "element 0 is not an integer, as int8 requires",
        ),
    ] {
        assert_eq!(read(json, data_type), Err(fault.into()));
    }
}

#[test]
fn names_are_read_in_any_case() {
    assert_eq!("dotProduct".parse(), Ok(DistanceFunction::DotProduct));
    assert_eq!("UINT8".parse(), Ok(Uint8));
    let error = "float33".parse::<VectorDataType>().unwrap_err();
    assert!(error.starts_with("invalid DataType:float33; use one of float32,"));
}

#[cfg(feature = "scoring")]
#[test]
fn distances_follow_their_definitions_and_stay_finite() {
    use DistanceFunction::{Cosine, DotProduct, Euclidean};

    let counting = Vec::from_iter((1..=37).map(|number| number as f32));
    let (ones, zeros) = ([1.0; 37], [0.0; 37]);
    assert_eq!(DotProduct.distance(&counting, &ones), Some(703.0));
    assert_eq!(Euclidean.distance(&counting, &ones), Some(16206_f64.sqrt()));
    assert_eq!(Cosine.distance(&counting, &counting), Some(1.0));
    assert_eq!(Cosine.distance(&counting, &zeros), Some(0.0));
    assert_eq!(Cosine.distance(&ones, &[1.0]), None);
    assert!(Euclidean.score(1.0) > Euclidean.score(2.0));

    let (highest, lowest, least) = ([f32::MAX; 37], [f32::MIN; 37], [f32::from_bits(1); 37]);
    for function in [Cosine, DotProduct, Euclidean] {
        assert!(function.distance(&highest, &lowest).unwrap().is_finite());
    }
    assert_eq!(Cosine.distance(&least, &least), Some(1.0));
}
