//! The measurements as an SVG: charge and time by item size, on logarithmic scales.

use crate::measure::{OPERATIONS, Row, SETUPS, SIZES_KB};

const COLOURS: [&str; 8] = [
    "#0072b2", "#e69f00", "#009e73", "#cc79a7", "#d55e00", "#56b4e9", "#7f7f7f", "#000000",
];
const PANEL_WIDTH: f64 = 320.0;
const PANEL_HEIGHT: f64 = 260.0;
const DECADES: i32 = 5;

pub(crate) fn svg(rows: &[Row]) -> String {
    let [.., setup] = SETUPS;
    let rows = Vec::from_iter(rows.iter().filter(|row| row.setup == setup));
    let charges = panel(&rows, "Request units for each item", -1, |row| row.units);
    let times = panel(&rows, "Microseconds for each item", 0, |row| row.micros);
    let legend = (0..)
        .zip(OPERATIONS)
        .zip(COLOURS)
        .map(|((place, operation), colour)| {
            format!(
                "<text y='{}' fill='{colour}' font-weight='bold'>{operation}</text>",
                18 * place
            )
        });
    format!(
        "<svg xmlns='http://www.w3.org/2000/svg' width='880' height='340' viewBox='0 0 880 340' \
         font-family='sans-serif' font-size='12'>\n\
         <title>Charge and time by item size: {setup}</title>\n\
         <rect width='100%' height='100%' fill='white'/>\n\
         <g transform='translate(56 36)'>{charges}</g>\n\
         <g transform='translate(456 36)'>{times}</g>\n\
         <g transform='translate(806 48)'>{}</g>\n</svg>\n",
        String::from_iter(legend)
    )
}

fn panel(rows: &[&Row], title: &str, lowest_decade: i32, value: fn(&Row) -> f64) -> String {
    let [.., largest_kb] = SIZES_KB;
    let x = |size_kb: usize| PANEL_WIDTH * (size_kb as f64).log2() / (largest_kb as f64).log2();
    let y = |value: f64| {
        PANEL_HEIGHT * (1.0 - (value.log10() - f64::from(lowest_decade)) / f64::from(DECADES))
    };
    let mut svg = format!(
        "<text y='-16' font-weight='bold'>{title}</text>\
         <text x='{}' y='{}' text-anchor='middle'>item size in KB</text>\n",
        PANEL_WIDTH / 2.0,
        PANEL_HEIGHT + 38.0
    );
    for mark in (0..=DECADES).map(|decade| 10f64.powi(lowest_decade + decade)) {
        svg += &format!(
            "<path d='M0 {0:.0}H{PANEL_WIDTH}' stroke='#ddd'/><text x='-6' y='{0:.0}' dy='4' text-anchor='end'>{mark}</text>\n",
            y(mark)
        );
    }
    for size_kb in SIZES_KB {
        svg += &format!(
            "<text x='{:.0}' y='{}' text-anchor='middle' font-size='10'>{size_kb}</text>\n",
            x(size_kb),
            PANEL_HEIGHT + 20.0
        );
    }
    for (operation, colour) in OPERATIONS.into_iter().zip(COLOURS) {
        let own = rows.iter().filter(|row| row.operation == operation);
        let points = String::from_iter(
            own.map(|row| format!("{:.0},{:.0} ", x(row.size_kb), y(value(row)))),
        );
        svg += &format!(
            "<polyline points='{points}' fill='none' stroke='{colour}' stroke-width='2'/>\n"
        );
    }
    svg
}
