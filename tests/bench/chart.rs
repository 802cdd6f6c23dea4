//! Records a second as an SVG: a panel of bars for each workload, each on its own scale.

use std::fmt::Write;

use crate::results::{RATE, Row, show, spread};

const COLUMNS: usize = 3;
const PANEL: (usize, usize) = (330, 135);
const LABEL_WIDTH: usize = 122;
const BAR_WIDTH: f64 = 150.0;

pub fn draw(rows: &[Row]) -> String {
    let compared = |rows: &&[Row]| rows.len() > 1 && rows[0].measures[0].0 == RATE;
    let panels: Vec<&[Row]> =
        rows.chunk_by(|a, b| a.workload == b.workload).filter(compared).collect();
    let (width, height) = (COLUMNS * PANEL.0, 40 + panels.len().div_ceil(COLUMNS) * PANEL.1);
    let mut svg = format!(
        r##"<svg xmlns="http://www.w3.org/2000/svg" viewBox="0 0 {width} {height}" font-family="sans-serif" font-size="12" fill="#222">
<rect width="100%" height="100%" fill="#fff"/>
<text x="10" y="22" font-size="14">Records a second: the median, with a line from the lowest run to the highest</text>
"##
    );
    for (index, rows) in panels.iter().enumerate() {
        let (x, y) = (10 + index % COLUMNS * PANEL.0, 52 + index / COLUMNS * PANEL.1);
        let _ = writeln!(
            svg,
            r#"<g transform="translate({x} {y})"><text font-weight="bold">{}</text>"#,
            rows[0].workload
        );
        let highest = rows.iter().flat_map(|row| &row.measures[0].1).fold(0.0, |a, &b| b.max(a));
        for (place, row) in rows.iter().enumerate() {
            svg += &bar(row, 8 + 20 * place, BAR_WIDTH / highest);
        }
        svg += "</g>\n";
    }
    svg + "</svg>\n"
}

fn bar(row: &Row, y: usize, scale: f64) -> String {
    let (name, runs) = (&row.contender, &row.measures[0].1);
    let colour = if name == "penstock" { "#1769c2" } else { "#a9b1ba" };
    let [low, middle, high] = spread(runs).map(|rate| rate * scale);
    let (value, after) = (show(spread(runs)[1]), high + 5.0);
    format!(
        r##"<g transform="translate({LABEL_WIDTH} {y})"><text x="-6" y="11" text-anchor="end">{name}</text><rect width="{middle:.1}" height="14" fill="{colour}"/><path d="M{low:.1} 7H{high:.1}" stroke="#222"/><text x="{after:.1}" y="11">{value}</text></g>
"##
    )
}
