//! Charts over time. The SVG stretches to any width, and the labels are HTML, which does not.

use std::ops::RangeInclusive;

use askama::Template;
use askama::filters::HtmlSafe;

use super::text;
use super::visit::Visit;
use super::widgets::Tabs;

/// The size of one step in the SVG's own units.
const STEP_WIDTH: usize = 10;
const HEIGHT: f64 = 100.0;

pub(super) const SPANS: [Span; 4] = [
    Span { id: "5m", label: "5 minutes", step: "5 seconds", step_seconds: 5, steps: 60 },
    Span { id: "1h", label: "1 hour", step: "a minute", step_seconds: 60, steps: 60 },
    Span { id: "1d", label: "1 day", step: "30 minutes", step_seconds: 1800, steps: 48 },
    Span { id: "7d", label: "7 days", step: "3 hours", step_seconds: 3 * 3600, steps: 56 },
];

/// How far back a chart reaches. Its steps are numbered from 1970, so they stay put as time passes.
#[derive(Clone, Copy, PartialEq)]
pub(super) struct Span {
    id: &'static str,
    label: &'static str,
    step: &'static str,
    pub(super) step_seconds: i64,
    steps: i64,
}

#[derive(Template)]
#[template(path = "widgets/chart.html")]
pub(super) struct Chart {
    title: &'static str,
    summary: String,
    spans: Tabs,
    width: usize,
    columns: Vec<Column>,
    /// The paths of a line chart. Empty for bars.
    line: String,
    area: String,
    /// From the top.
    levels: [String; 3],
    times: Vec<String>,
}

struct Column {
    x: usize,
    /// The top of its bar, if it has one.
    y: Option<f64>,
    tip: String,
}

impl HtmlSafe for Chart {}

impl Span {
    /// The one in the URL, or else the shortest that reaches back this far.
    pub(super) fn chosen(visit: &Visit, reach_seconds: i64) -> Self {
        let asked = SPANS.into_iter().find(|span| span.id == visit.query("span"));
        let fitting = SPANS.into_iter().find(|it| it.step_seconds * it.steps >= reach_seconds);
        asked.or(fitting).unwrap_or(SPANS[SPANS.len() - 1])
    }

    /// The numbers of its steps. The last is under way.
    pub(super) fn steps_until(self, now_seconds: i64) -> RangeInclusive<i64> {
        let last = now_seconds.div_euclid(self.step_seconds);
        last + 1 - self.steps..=last
    }

    fn time_label(self, step: i64) -> String {
        let shown = match self.step_seconds {
            ..60 => 11..19,
            60..3600 => 11..16,
            _ => 5..16,
        };
        text::instant(step * self.step_seconds).get(shown).unwrap_or_default().into()
    }
}

impl Chart {
    /// Bars of how many rows came in each step.
    pub(super) fn arrivals(visit: &Visit, span: Span, now_seconds: i64, rows: &[u64]) -> Self {
        let total = text::counted(rows.iter().sum(), "row");
        let values: Vec<_> = rows.iter().copied().map(Some).collect();
        Self {
            title: "Rows arriving",
            summary: format!("{total} in {}. A bar is {}.", span.label, span.step),
            ..Self::new(visit, span, now_seconds, &values, "row")
        }
    }

    /// A line of the highest lag in each step, with gaps where none was seen.
    pub(super) fn lag(visit: &Visit, span: Span, now_seconds: i64, lags: &[Option<u64>]) -> Self {
        let mut chart = Self::new(visit, span, now_seconds, lags, "event");
        let peak = text::counted(lags.iter().flatten().copied().max().unwrap_or(0), "event");
        (chart.title, chart.summary) = (
            "Lag over time",
            format!("At most {peak} in {}. A step is the peak of {}.", span.label, span.step),
        );
        let top = ceiling(lags);
        let steps: Vec<_> = lags.iter().enumerate().collect();
        for stretch in steps.split(|step| step.1.is_none()).filter(|it| !it.is_empty()) {
            let level = |&(at, lag): &(usize, &Option<u64>)| {
                format!("V{:.1}H{}", y_of(lag.unwrap_or(0), top), (at + 1) * STEP_WIDTH)
            };
            let (x, levels) = (stretch[0].0 * STEP_WIDTH, stretch.iter().map(level));
            let (levels, y) = (levels.collect::<String>(), y_of(stretch[0].1.unwrap_or(0), top));
            chart.line += &format!("M{x} {y:.1}{levels}");
            chart.area += &format!("M{x} {HEIGHT}{levels}V{HEIGHT}Z");
        }
        chart.columns.iter_mut().for_each(|column| column.y = None);
        chart
    }

    fn new(
        visit: &Visit,
        span: Span,
        now_seconds: i64,
        values: &[Option<u64>],
        noun: &str,
    ) -> Self {
        let (top, first) = (ceiling(values), *span.steps_until(now_seconds).start());
        let column = |(at, value): (usize, &Option<u64>)| Column {
            x: at * STEP_WIDTH,
            // One row among millions still shows.
            y: value.filter(|&it| it > 0).map(|it| y_of(it, top).min(HEIGHT - 1.5)),
            tip: format!(
                "{} UTC: {}",
                text::instant((first + at as i64) * span.step_seconds),
                value.map_or("not sampled".into(), |it| text::counted(it, noun))
            ),
        };
        let spans = SPANS.map(|span| (span.id, span.label));
        Self {
            title: "",
            summary: String::new(),
            spans: Tabs::new("Time span", &visit.here(), ("span", span.id), spans),
            width: values.len() * STEP_WIDTH,
            columns: values.iter().enumerate().map(column).collect(),
            line: String::new(),
            area: String::new(),
            levels: [top, top / 2, 0].map(short),
            times: (0..4)
                .map(|quarter| span.time_label(first + quarter * span.steps / 4))
                .collect(),
        }
    }
}

/// A round number that no value exceeds, and whose half is round too.
fn ceiling(values: &[Option<u64>]) -> u64 {
    let highest = values.iter().flatten().copied().max().unwrap_or(0).max(2);
    let unit = 10_u64.pow(highest.ilog10());
    let mut round = [1, 2, 4, 6, 8, 10].into_iter().map(|factor| unit.saturating_mul(factor));
    round.find(|&it| it >= highest).unwrap_or(highest)
}

fn y_of(value: u64, top: u64) -> f64 {
    (HEIGHT * 10.0 * (1.0 - value as f64 / top as f64)).round() / 10.0
}

/// For the levels under a [`ceiling`], which lose nothing by it.
fn short(level: u64) -> String {
    let units = [(1_000_000_000, "B"), (1_000_000, "M"), (1000, "k")];
    let (unit, suffix) = units.into_iter().find(|it| level >= it.0).unwrap_or((1, ""));
    format!("{}{suffix}", level / unit)
}

#[cfg(test)]
mod tests {
    use super::{ceiling, short};

    #[test]
    fn the_scale_is_round_and_holds_the_highest_value() {
        for (highest, levels) in
            [(0, ["2", "1"]), (7, ["8", "4"]), (1000, ["1k", "500"]), (8_000_001, ["10M", "5M"])]
        {
            let top = ceiling(&[None, Some(highest)]);
            assert_eq!([top, top / 2].map(short), levels);
        }
    }
}
