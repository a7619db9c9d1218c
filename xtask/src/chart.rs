//! The benchmarks' findings as an SVG chart.

use std::collections::BTreeMap;
use std::fmt::Write;

use anyhow::Result;
use serde::Deserialize;

const WIDTH: f64 = 860.0;
const LEFT: f64 = 370.0;
const RIGHT: f64 = 790.0;
const TOP: f64 = 62.0;
const ROW_HEIGHT: f64 = 26.0;
/// The ends of the axis, which is logarithmic.
const RATIOS: [f64; 2] = [0.125, 32.0];
const STYLE: &str = "text{font:13px sans-serif;fill:#1f2328}.note{fill:#59636e}\
    .grid{stroke:#e3e6ea}.even{stroke:#59636e}.targets{stroke:#c9d7ea;stroke-width:12}\
    .met{fill:#0b5cad;stroke:#0b5cad}.missed{fill:#c4320a;stroke:#c4320a}";

/// rowonce's rate over its peer's, with quartiles and targets.
#[derive(Deserialize)]
struct Finding {
    row: String,
    what: String,
    peer: String,
    ratio: f64,
    low: f64,
    high: f64,
    must: f64,
    goal: Option<f64>,
}

/// Draws the last of each finding among these lines of JSON.
pub(crate) fn draw(lines: &str) -> Result<String> {
    let mut findings = BTreeMap::new();
    for line in lines.lines() {
        let finding: Finding = serde_json::from_str(line)?;
        findings.insert((finding.row.parse::<u8>()?, finding.what.clone()), finding);
    }
    let bottom = TOP + ROW_HEIGHT * findings.len() as f64;
    let mut svg = format!(
        r#"<svg xmlns="http://www.w3.org/2000/svg" viewBox="0 0 {WIDTH} {}" role="img">
<title>rowonce's rate over its peer's</title><style>{STYLE}</style>
<rect width="100%" height="100%" fill="white"/>
<text x="12" y="24" font-weight="bold">rowonce's rate over its peer's</text>
<text x="12" y="44" class="note">A dot is the median, its line the quartiles, and the band runs from the target to the goal.</text>
"#,
        bottom + 30.0
    );
    for ratio in (-3..=5).map(|power| 2_f64.powi(power)) {
        let (x, class) = (x(ratio), if ratio == 1.0 { "even" } else { "grid" });
        writeln!(svg, r#"<path d="M{x:.0} {TOP}V{bottom}" class="{class}"/>"#)?;
        let place = format!(r#"x="{x:.0}" y="{}" text-anchor="middle""#, bottom + 18.0);
        writeln!(svg, r#"<text {place} class="note">{ratio}x</text>"#)?;
    }
    for (index, finding) in findings.values().enumerate() {
        finding.draw(TOP + ROW_HEIGHT * (index as f64 + 0.5), &mut svg)?;
    }
    Ok(svg + "</svg>\n")
}

impl Finding {
    fn draw(&self, y: f64, svg: &mut String) -> std::fmt::Result {
        let Self { row, ratio, .. } = self;
        let [what, peer] = [&self.what, &self.peer].map(|text| escape(text));
        let (baseline, class) = (y + 4.0, if *ratio >= self.must { "met" } else { "missed" });
        let line = |from, to| format!(r#"d="M{:.1} {y}H{:.1}""#, x(from), x(to));
        let targets = line(self.must, self.goal.unwrap_or(self.must * 1.02));
        writeln!(
            svg,
            r#"<text x="12" y="{baseline}">{row}. {what} <tspan class="note">vs {peer}</tspan></text>
<path {targets} class="targets"/><path {} class="{class}" stroke-width="2"/>
<circle cx="{:.1}" cy="{y}" r="4" class="{class}"/>
<text x="{}" y="{baseline}" text-anchor="end">{ratio:.2}x</text>"#,
            line(self.low, self.high),
            x(*ratio),
            WIDTH - 12.0,
        )
    }
}

fn x(ratio: f64) -> f64 {
    let [least, most] = RATIOS;
    LEFT + (RIGHT - LEFT) * (ratio.clamp(least, most) / least).ln() / (most / least).ln()
}

fn escape(text: &str) -> String {
    text.replace('&', "&amp;").replace('<', "&lt;")
}

#[cfg(test)]
mod tests {
    #[test]
    fn the_last_run_of_a_row_is_drawn_and_a_miss_stands_out() {
        let line = |ratio| {
            format!(
                r#"{{"row":"4","what":"a<b","peer":"p","ratio":{ratio},"low":1,"high":4,"must":2}}"#
            )
        };
        let svg = super::draw(&[line(3.0), line(1.5)].join("\n")).unwrap();
        assert!(svg.contains(">1.50x<") && !svg.contains(">3.00x<"), "{svg}");
        assert!(svg.contains(r#"r="4" class="missed""#) && svg.contains("a&lt;b"), "{svg}");
    }
}
