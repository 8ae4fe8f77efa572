//! Queries and refusals over time, as SVG. Positions are in percent, so the text keeps its size in
//! any window.

use dq_api::audit::{Bucket, QueryFilter, Step};
use jiff::Timestamp;
use maud::{Markup, html};

use super::filters::Filters;
use crate::web::console::view::{count, noun, number};

const MINUTE: i64 = 60;
const HOUR: i64 = 60 * MINUTE;
const DAY: i64 = 24 * HOUR;
/// The times that a bar or a label can stand for, besides whole days.
const ROUND_WIDTHS: [i64; 7] =
    [MINUTE, 5 * MINUTE, 15 * MINUTE, HOUR, 3 * HOUR, 6 * HOUR, 12 * HOUR];
const MAX_BARS: i64 = 60;
const MAX_LABELS: usize = 8;
/// In percent of the chart's width. Without this limit, a chart with few bars would have very wide
/// ones.
const MAX_BAR_WIDTH: f64 = 5.0;
/// In percent of the chart's height. One refusal among thousands of queries must still be visible.
const MIN_BAR_HEIGHT: f64 = 1.5;
const RANGES: [(&str, &str); 4] =
    [("24h", "24 hours"), ("7d", "7 days"), ("30d", "30 days"), ("", "All time")];

#[derive(Debug, PartialEq)]
struct Bar {
    start: i64,
    queries: u64,
    refused: u64,
    denied: u64,
}

pub struct Chart {
    bars: Vec<Bar>,
    /// The time that one bar covers, in seconds.
    width: i64,
    /// The filter's times. The first and the last bar may reach beyond them.
    since: Timestamp,
    until: Timestamp,
}

impl Chart {
    /// The step of the buckets that [`Self::new`] needs.
    pub fn step(filter: &QueryFilter, now: Timestamp) -> Step {
        let (start, end) = span(filter, now);
        if end - start < 15 * MINUTE * MAX_BARS { Step::Minute } else { Step::Hour }
    }

    /// `buckets` has one for each step with a query that matches `filter`, oldest first.
    pub fn new(buckets: &[Bucket], filter: &QueryFilter, now: Timestamp) -> Self {
        let starts = || buckets.iter().map(|bucket| bucket.start.as_second());
        let (start, end) = span(filter, now);
        let (start, end) = (starts().fold(start, i64::min), starts().fold(end, i64::max));
        let step = Self::step(filter, now).microseconds() / 1_000_000;
        let fits = |width: &i64| *width >= step && (end - start) / width < MAX_BARS;
        let width = ROUND_WIDTHS.into_iter().filter(|it| *it <= 6 * HOUR).find(fits);
        let width = width.unwrap_or((end - start) / MAX_BARS / DAY * DAY + DAY);
        let bar = |slot: i64| {
            let within =
                || buckets.iter().filter(|it| it.start.as_second().div_euclid(width) == slot);
            let sum = |count: fn(&Bucket) -> u64| within().map(count).sum();
            let (queries, refused, denied) =
                (sum(|it| it.queries), sum(|it| it.refused), sum(|it| it.denied));
            Bar { start: slot * width, queries, refused, denied }
        };
        Self {
            bars: (start.div_euclid(width)..=end.div_euclid(width)).map(bar).collect(),
            width,
            since: filter.since.unwrap_or(Timestamp::MIN),
            until: filter.until.unwrap_or(Timestamp::MAX),
        }
    }

    pub fn figure(&self, filters: &Filters) -> Markup {
        let sum = |count: fn(&Bar) -> u64| self.bars.iter().map(count).sum::<u64>();
        let (queries, refused, denied) =
            (sum(|it| it.queries), sum(|it| it.refused), sum(|it| it.denied));
        let each = match self.width {
            width @ ..HOUR => count(width / MINUTE, "minute", "minutes"),
            width @ HOUR..DAY => count(width / HOUR, "hour", "hours"),
            width => count(width / DAY, "day", "days"),
        };
        html! {
            figure.card.chart {
                figcaption {
                    span.total {
                        strong { (number(queries)) } " " (noun(queries, "query", "queries"))
                    }
                    span.total.refused { strong { (number(refused)) } " refused" }
                    @if denied > 0 {
                        a.total.denied href=(filters.link("queries", &[("error", "permission_denied")])) {
                            strong { (number(denied)) } " denied"
                        }
                    }
                    span.help { (each) " to a bar" }
                    nav.ranges aria-label="Time" {
                        @for (since, name) in RANGES {
                            @let is_shown = [filters.get("since"), filters.get("until")] == [since, ""];
                            a href=(filters.link("queries", &[("since", since), ("until", "")]))
                                aria-current=[is_shown.then_some("true")] { (name) }
                        }
                    }
                }
                a.skip href="#list" { "Skip the chart" }
                svg height="112" role="group" aria-label="Queries and refusals over time" {
                    (self.plot(filters))
                }
            }
        }
    }

    fn plot(&self, filters: &Filters) -> Markup {
        let top = round_up(self.bars.iter().map(|bar| bar.queries).max().unwrap_or_default());
        let slot = 100.0 / self.bars.len() as f64;
        let thickness = (slot * 0.72).min(MAX_BAR_WIDTH);
        let column = |at: usize, value: u64, class: Option<&str>| {
            let height = (value as f64 / top as f64 * 100.0).max(MIN_BAR_HEIGHT);
            let x = slot * (at as f64 + 0.5) - thickness / 2.0;
            html! {
                @if value > 0 {
                    rect class=[class] x=(percent(x)) y=(percent(100.0 - height))
                        width=(percent(thickness)) height=(percent(height)) rx="1.5" {}
                }
            }
        };
        html! {
            @for (y, value) in [("0", top), ("50%", top / 2), ("100%", 0)] {
                line x1="0" x2="100%" y1=(y) y2=(y) {}
                text x="-8" y=(y) dy="4" text-anchor="end" { (abbreviated(value)) }
            }
            @for (at, bar) in self.bars.iter().enumerate().filter(|(_, bar)| bar.queries > 0) {
                @let since = instant(bar.start).max(self.since);
                @let until = instant(bar.start + self.width).min(self.until);
                @let narrowed = filters.link("queries", &[("since", &since.to_string()), ("until", &until.to_string())]);
                a href=(narrowed) {
                    title {
                        (since.strftime("%Y-%m-%d %H:%M")) ": "
                        (count(bar.queries, "query", "queries")) ", " (number(bar.refused)) " refused"
                        @if bar.denied > 0 { ", " (number(bar.denied)) " denied" }
                    }
                    rect.slot x=(percent(slot * at as f64)) width=(percent(slot)) height="100%" {}
                    (column(at, bar.queries, None))
                    @if bar.denied > 0 { (column(at, bar.refused + bar.denied, Some("denied"))) }
                    (column(at, bar.refused, Some("refused")))
                }
            }
            @for (nth, (at, label)) in self.labels().enumerate() {
                text.minor[nth % 2 == 1] x=(percent(slot * (at as f64 + 0.5))) y="100%"
                    dy="18" text-anchor="middle" { (label) }
            }
        }
    }

    /// Chooses a few bars that begin at round times, and gives each one's position and label.
    fn labels(&self) -> impl Iterator<Item = (usize, String)> {
        let least = self.width * self.bars.len().div_ceil(MAX_LABELS) as i64;
        let round = ROUND_WIDTHS.into_iter().chain((1..).map(|days| days * DAY));
        let mut round = round.skip_while(move |it| *it < least || it % self.width != 0);
        let interval = round.next().unwrap_or(least);
        let labelled =
            self.bars.iter().enumerate().filter(move |(_, bar)| bar.start % interval == 0);
        labelled.map(move |(at, bar)| {
            let format = match bar.start % DAY {
                0 if interval > 31 * DAY => "%b %Y",
                0 => "%b %-d",
                _ => "%H:%M",
            };
            (at, instant(bar.start).strftime(format).to_string())
        })
    }
}

/// The first and the last second that the chart must show.
fn span(filter: &QueryFilter, now: Timestamp) -> (i64, i64) {
    let end = filter.until.map_or(now.as_second(), |it| now.as_second().min(it.as_second() - 1));
    (filter.since.map_or(end - DAY + HOUR, Timestamp::as_second).min(end), end)
}

fn instant(second: i64) -> Timestamp {
    Timestamp::from_second(second).unwrap_or_default()
}

fn percent(share: f64) -> String {
    format!("{share:.2}%")
}

/// The top of the axis: a round number, whose half is also a whole number.
fn round_up(highest: u64) -> u64 {
    let unit = 10_u64.pow(highest.max(1).ilog10());
    highest.max(1).next_multiple_of(unit).next_multiple_of(2)
}

fn abbreviated(value: u64) -> String {
    match value {
        1_000_000.. => format!("{}M", value as f64 / 1e6),
        1_000.. => format!("{}k", value as f64 / 1e3),
        _ => value.to_string(),
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn any_span_has_every_query_in_a_bounded_number_of_bars() {
        let now: Timestamp = "2026-03-10T12:30:00Z".parse().unwrap();
        let hour = |start: &str| Bucket {
            start: start.parse().unwrap(),
            queries: 3,
            refused: 1,
            failed: 0,
            denied: 0,
        };
        let hours = [hour("2026-03-10T11:00:00Z"), hour("2026-03-10T12:00:00Z")];
        let ago = |seconds| Some(instant(now.as_second() - seconds));
        let spans = [
            (None, HOUR),
            (ago(2 * HOUR), 5 * MINUTE),
            (ago(7 * DAY), 3 * HOUR),
            (ago(30 * DAY), DAY),
        ];
        for (since, width) in spans.into_iter().chain([(Some(Timestamp::MIN), 73_202 * DAY)]) {
            let filter =
                QueryFilter { since, until: Some(Timestamp::MAX), ..QueryFilter::default() };
            let chart = Chart::new(&hours, &filter, now);
            assert_eq!(chart.width, width);
            assert!(chart.bars.len() <= 61 && (1..=MAX_LABELS).contains(&chart.labels().count()));
            assert_eq!(chart.bars.iter().map(|bar| bar.queries + bar.refused).sum::<u64>(), 8);
        }
    }

    #[test]
    fn the_axis_ends_at_a_round_number() {
        assert_eq!([0, 1, 5, 10, 11, 2_345].map(round_up), [2, 2, 6, 10, 20, 3_000]);
    }
}
