use lumbung_sql::{Context, ErrorKind, GeospatialType};

use crate::support::{check_expressions, context, run, run_in};

#[test]
fn geometries() {
    let table = r#"
        ROUND(ST_DISTANCE(ORIGIN, {type: "Point", coordinates: [1, 0]})) => 111319
        ROUND(ST_DISTANCE(ORIGIN, {type: "LineString", coordinates: [[1, -1], [1, 1]]})) => 111319
        [ST_WITHIN(ORIGIN, BOX), ST_WITHIN(BOX, ORIGIN), ST_INTERSECTS(BOX, ORIGIN), ST_DISTANCE(ORIGIN, BOX)] => [true,false,true,0]
        [ROUND(ST_AREA(BOX) / 1e9), ST_AREA(ORIGIN), ST_AREA(1), ST_WITHIN({}, BOX)] => [49,0]
        ST_ISVALID({type: "Polygon", coordinates: [[[0, 0], [1, 1], [1, 0], [0, 1], [0, 0]]]}) => false
        ARRAY(SELECT VALUE ST_WITHIN({type: "Point", coordinates: [x, 0]}, {type: "Polygon", coordinates: [[[179, -1], [-179, -1], [-179, 1], [179, 1], [179, -1]]]}) FROM x IN [179.5, -179.5, -180, 0, -178]) => [true,true,true,false,false]
        ROUND(ST_AREA({type: "Polygon", coordinates: [[[179, -1], [-179, -1], [-179, 1], [179, 1], [179, -1]]]}) / 1e9) => 49
        ARRAY(SELECT VALUE ST_INTERSECTS({type: "LineString", coordinates: [[170, 0], [-170, 0]]}, {type: "LineString", coordinates: [[x, -1], [x, 1], [-60, 1], [60, 1]]}) FROM x IN [-175, -160]) => [true,false]
        ST_WITHIN(ORIGIN, {type: "Polygon", coordinates: [[[-180, -90], [180, -90], [180, 90], [-180, 90], [-180, -90]]]}) => true
        ST_ISVALID({type: "Polygon", coordinates: [[[-120, 80], [0, 70], [120, 80], [-120, 80]]]}) => true
        ST_ISVALIDDETAILED({type: "Point", coordinates: [181, 0]}).reason => "Longitude values must be between -180 and 180 degrees."
    "#;
    let square =
        r#"{type: "Polygon", coordinates: [[[-1, -1], [-1, 1], [1, 1], [1, -1], [-1, -1]]]}"#;
    check_expressions(
        &table
            .replace("ORIGIN", r#"{type: "Point", coordinates: [0, 0]}"#)
            .replace("BOX", square),
    );
}

fn shape(kind: &str, coordinates: &str) -> String {
    format!(r#"{{"type": "{kind}", "coordinates": {coordinates}}}"#)
}

/// Checks a table in which `Point<[1, 2]>` stands for that GeoJSON geometry.
#[track_caller]
fn check(table: &str) {
    let mut table = table.replace("]>", "]}");
    for multi in ["Multi", ""] {
        for kind in ["Point", "LineString", "Polygon"] {
            let start = format!(r#"{{type: "{multi}{kind}", coordinates: "#);
            table = table.replace(&format!("{multi}{kind}<"), &start);
        }
    }
    check_expressions(&table);
}

#[test]
fn edges_follow_the_globe() {
    check(
        "
        ARRAY(SELECT VALUE ST_WITHIN(Point<[30, y]>, Polygon<[[[0, 40], [60, 40], [60, 60], [0, 60], [0, 40]]]>) FROM y IN [44.0, 44.2, 63.4, 63.5]) => [false,true,true,false]
        ARRAY(SELECT VALUE ST_WITHIN(Point<[x, 90]>, Polygon<[[[10, 70], [130, 70], [-110, 70], [10, 70]]]>) FROM x IN [0, 77]) => [true,true]
        ST_INTERSECTS(LineString<[[0, 80], [180, 80]]>, LineString<[[90, 80], [-90, 80]]>) => true
        ST_INTERSECTS(LineString<[[-10, 0], [10, 0]]>, LineString<[[180, -10], [180, 10]]>) => false
        [ST_DISTANCE(Point<[180, 5]>, Point<[-180, 5]>), ROUND(ST_DISTANCE(Point<[0, 0]>, Point<[55, 90]>))] => [0,10001966]
        ROUND(ST_DISTANCE(Point<[0, 0]>, Point<[180, 0]>)) => 20003931
        ROUND(ST_AREA(Polygon<[[[0, 0], [90, 0], [0, 90], [0, 0]]]>) * 8 / 1e9) => 510066
        ST_ISVALID(LineString<[[0, 0], [180, 0]]>) => false
        ",
    );
}

#[test]
fn shapes_cut_open_for_a_flat_map_are_whole() {
    let table = "
        [ST_WITHIN(Point<[180, -85]>, CAP), ST_WITHIN(Point<[0, -90]>, CAP), ST_WITHIN(Point<[0, -60]>, CAP)] => [true,true,false]
        [ST_WITHIN(Point<[180, 0]>, HALVES), ST_WITHIN(Polygon<[[[179, 0], [-179, 0], [180, 1], [179, 0]]]>, HALVES)] => [true,true]
        ST_WITHIN(Point<[180, 5]>, HALVES) => false
    ";
    let cap = "Polygon<[[[-180, -90], [180, -90], [180, -70], [60, -70], [-60, -70], [-180, -70], [-180, -90]]]>";
    let halves = "MultiPolygon<[[[[170, -5], [180, -5], [180, 5], [170, 5], [170, -5]]], [[[-180, -5], [-170, -5], [-170, 5], [-180, 5], [-180, -5]]]]>";
    check(&table.replace("CAP", cap).replace("HALVES", halves));
}

#[test]
fn holes_and_boundaries_are_not_inside() {
    let table = "
        ARRAY(SELECT VALUE [ST_WITHIN(Point<[x, 0]>, FRAME), ST_INTERSECTS(Point<[x, 0]>, FRAME)] FROM x IN [0, 1, 2, 3, 4]) => [[false,false],[false,true],[true,true],[false,true],[false,false]]
        [ST_WITHIN(FRAME, FRAME), ST_WITHIN(FRAME, Polygon<[SHELL]>), ST_WITHIN(Polygon<[SHELL]>, FRAME), ST_WITHIN(Polygon<[HOLE]>, FRAME)] => [true,true,false,false]
        [ST_WITHIN(LineString<[[-2, 0], [2, 0]]>, FRAME), ST_WITHIN(LineString<[[1, 0], [3, 0]]>, FRAME), ST_WITHIN(LineString<[[3, 0], [3, 1]]>, FRAME)] => [false,true,false]
        [ST_WITHIN(MultiPoint<[[2, 0], [3, 0]]>, FRAME), ST_WITHIN(MultiPoint<[[2, 0], [0, 0]]>, FRAME)] => [true,false]
        ARRAY(SELECT VALUE ST_WITHIN(LineString<[[1, 0], [x, 0]]>, MultiLineString<[[[0, 0], [2, 0]], [[2, 0], [4, 0]]]>) FROM x IN [3, 5]) => [true,false]
        ROUND(ST_AREA(Polygon<[SHELL]>) - ST_AREA(Polygon<[HOLE]>) - ST_AREA(FRAME)) => 0
        ROUND(ST_DISTANCE(Point<[0.5, 0]>, FRAME)) => 55660
        ST_ISVALIDDETAILED(Polygon<[HOLE, SHELL]>).reason => \"A hole must lie inside its polygon, and outside other holes.\"
        ST_ISVALIDDETAILED(MultiPolygon<[[SHELL], [HOLE]]>).reason => \"The polygons of a MultiPolygon must not overlap.\"
        [ST_ISVALID(Polygon<[SHELL, HOLE, HOLE]>), ST_ISVALID(MultiPolygon<[[SHELL, HOLE], [[[0, 0], [1, 0], [0, 0.5], [0, 0]]]]>)] => [false,true]
    ";
    check(
        &table
            .replace("FRAME", "Polygon<[SHELL, HOLE]>")
            .replace("SHELL", "[[-3, -3], [3, -3], [3, 3], [-3, 3], [-3, -3]]")
            .replace("HOLE", "[[-1, -1], [1, -1], [1, 1], [-1, 1], [-1, -1]]"),
    );
}

#[test]
fn only_a_strict_query_takes_a_clockwise_ring_for_the_outside() {
    let ring = shape(
        "Polygon",
        "[[[-1, -1], [-1, 1], [1, 1], [1, -1], [-1, -1]]]",
    );
    let [near, far] = ["[0, 0]", "[120, 40]"].map(|at| shape("Point", at));
    let text = format!(
        "SELECT VALUE [ST_WITHIN({near}, {ring}), ST_WITHIN({far}, {ring}), ROUND(ST_AREA({ring}) / 1e9)]"
    );
    assert_eq!(run(&text).to_string(), "[[true,false,49]]");
    let strict = Context {
        strict: true,
        ..context()
    };
    let answer = run_in(strict, &text, &["{}"]).unwrap();
    assert_eq!(answer.to_string(), "[[false,true,510016]]");
}

#[test]
fn distance_changes_no_faster_than_the_point_moves() {
    // The path crosses one line, and passes where the other becomes the nearer.
    let lines = shape(
        "MultiLineString",
        "[[[-30, 40], [30, 40]], [[15, 50], [15, 60]]]",
    );
    let distance = |step| {
        let point = shape("Point", &format!("[0, {}]", 43.0 + f64::from(step) / 100.0));
        let answer = run(&format!("SELECT VALUE ST_DISTANCE({point}, {lines})"));
        serde_json::from_str::<[f64; 1]>(&answer.to_string()).unwrap()[0]
    };
    let metres: Vec<_> = (0..1400).map(distance).collect();
    assert!(
        metres
            .windows(2)
            .all(|pair| (pair[0] - pair[1]).abs() < 1115.0)
    );
}

#[test]
fn large_shapes_fit_the_budget_and_tangled_ones_are_stopped() {
    let polygon = |centre: f64, radius: f64, turns: f64| {
        let corner = |n: u32| {
            let (y, x) =
                (f64::from(n % 10_001) * turns * std::f64::consts::TAU / 10_001.0).sin_cos();
            [centre + x * radius, y * radius]
        };
        shape(
            "Polygon",
            &format!("[{:?}]", Vec::from_iter((0..=10_001).map(corner))),
        )
    };
    let (a, b, c) = (
        polygon(0.0, 1.0, 1.0),
        polygon(0.0, 2.0, 1.0),
        polygon(3.0, 1.0, 1.0),
    );
    let text = "SELECT VALUE [ST_WITHIN(c.a, c.b), ROUND(ST_DISTANCE(c.a, c.c) / 1000)] FROM c";
    let answer = run_in(
        context(),
        text,
        &[format!(r#"{{"a": {a}, "b": {b}, "c": {c}}}"#)],
    );
    assert_eq!(answer.unwrap().to_string(), "[[true,111]]");

    let star = polygon(0.0, 1.0, 5000.0).replace("Polygon", "MultiLineString");
    let error = run_in(context(), "SELECT VALUE ST_WITHIN(c, c) FROM c", &[star]).unwrap_err();
    assert_eq!(error.kind(), ErrorKind::Limit);
}

#[test]
fn the_plane_has_straight_edges_and_no_limits() {
    let in_plane = |expression: &str| {
        let strict_plane = Context {
            geospatial_type: GeospatialType::Geometry,
            strict: true,
            ..context()
        };
        let text = format!("SELECT VALUE {expression}");
        run_in(strict_plane, &text, &["{}"]).unwrap().to_string()
    };
    let point = |x: f64, y: f64| shape("Point", &format!("[{x}, {y}]"));
    // Clockwise, with a hole.
    let yard = shape(
        "Polygon",
        "[[[0, 0], [0, 1000], [3000, 1000], [3000, 0], [0, 0]], [[10, 10], [20, 10], [20, 20], [10, 20], [10, 10]]]",
    );
    let crossed = shape(
        "Polygon",
        "[[[0, 0], [500, 500], [500, 0], [0, 500], [0, 0]]]",
    );
    let posts = shape("MultiPoint", "[[0, 0], [8, 0]]");
    let within = |x, y| format!("ST_WITHIN({}, {yard})", point(x, y));
    let distance = |x, y, to: &str| format!("ST_DISTANCE({}, {to})", point(x, y));
    for (expression, expected) in [
        (format!("ST_AREA({yard})"), "[2999900]"),
        (
            format!("[ST_ISVALID({yard}), ST_ISVALID({crossed})]"),
            "[[true,false]]",
        ),
        (within(1500.0, 999.999), "[true]"),
        (within(1500.0, 1000.0), "[false]"),
        (within(15.0, 15.0), "[false]"),
        (within(-5e8, 500.0), "[false]"),
        (
            format!("ST_INTERSECTS({}, {yard})", point(1500.0, 1000.0)),
            "[true]",
        ),
        (distance(1500.0, 500.0, &yard), "[0]"),
        (distance(1500.0, 1007.0, &yard), "[7]"),
        (distance(12.0, 15.0, &yard), "[2]"),
        (distance(3003.0, -4.0, &yard), "[5]"),
        (distance(4.0, 3.0, &posts), "[5]"),
        (distance(0.0, 0.0, &point(0.0, 0.0)), "[0]"),
        (distance(0.0, 0.0, "{}"), "[]"),
    ] {
        assert_eq!(in_plane(&expression), expected, "{expression}");
    }
}
