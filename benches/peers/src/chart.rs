//! The report as an SVG: a group of bars for each workload, each group on its own scale.

use crate::report::Report;

const COLOURS: [&str; 5] = ["#0072b2", "#e69f00", "#009e73", "#cc79a7", "#7f7f7f"];
const GROUP_COLUMNS: usize = 2;
const GROUP_WIDTH: usize = 420;
const LINE_HEIGHT: usize = 16;
const BAR_LEFT: usize = 64;
const BAR_WIDTH_MAX: f64 = 220.0;
const MARGIN: usize = 12;

pub fn svg(report: &Report) -> String {
    let mut groups = String::new();
    let mut height = 0;
    for (position, (workload, figures)) in report.rows().enumerate() {
        let group_height = (figures.len() + 2) * LINE_HEIGHT;
        let left = MARGIN + position % GROUP_COLUMNS * GROUP_WIDTH;
        let top = 2 * MARGIN + position / GROUP_COLUMNS * group_height;
        height = top + group_height;
        let unit = if workload.is_size() {
            "times the JSON, less is better"
        } else {
            "per second"
        };
        groups += &format!(
            "<g transform='translate({left} {top})'>\
             <text><tspan font-weight='bold'>{workload}</tspan>, {unit}</text>\n"
        );
        let largest = figures
            .iter()
            .map(|figure| figure.value)
            .fold(f64::MIN_POSITIVE, f64::max);
        for ((line, figure), colour) in (1..).zip(figures).zip(COLOURS.iter().cycle()) {
            let baseline = line * LINE_HEIGHT;
            let width = (figure.value / largest * BAR_WIDTH_MAX).ceil() as usize;
            groups += &format!(
                "<text y='{baseline}'>{}</text>\
                 <rect x='{BAR_LEFT}' y='{}' width='{width}' height='12' fill='{colour}'/>\
                 <text x='{}' y='{baseline}'>{}</text>\n",
                figure.engine.title(),
                baseline - 10,
                BAR_LEFT + width + 6,
                report.label(figure),
            );
        }
        groups += "</g>\n";
    }
    let width = MARGIN + GROUP_COLUMNS * GROUP_WIDTH;
    format!(
        "<svg xmlns='http://www.w3.org/2000/svg' width='{width}' height='{height}' \
         viewBox='0 0 {width} {height}' font-family='sans-serif' font-size='12'>\n\
         <title>One job on several storage engines</title>\n\
         <rect width='100%' height='100%' fill='white'/>\n{groups}</svg>\n"
    )
}
