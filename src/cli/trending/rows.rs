//! Prints what `trending` found.

use std::borrow::Cow;
use std::fmt::Display;
use std::io::{self, IsTerminal, Write};
use std::ops::Range;

use jiff::Timestamp;
use jiff::tz::TimeZone;
use serde_json::Value;
use unicode_width::{UnicodeWidthChar, UnicodeWidthStr};

use crate::cli::log;
use crate::cli::output::{Cell, Output, OutputOption};
use crate::model::Severity;
use crate::model::window::rfc3339;
use crate::printable::printable;
use crate::query::Change;
use crate::trend::{Trend, group};

/// The words of a row that a table has room for.
const WORDS_SHOWN: usize = 5;
/// A table is this wide where there is no terminal to ask.
const DEFAULT_WIDTH: usize = 120;
/// A table gives a message at least this many columns, and a stream at most that many.
const NARROWEST_MESSAGE: usize = 24;
const WIDEST_STREAM: usize = 44;

pub enum Rows {
    Changes(Vec<Change>),
    Words(Vec<Trend>),
}

pub struct Report {
    rows: Rows,
    /// In finished files.
    window: Option<Range<i64>>,
}

impl Report {
    /// Tells the user of the window, under the name that comes with it.
    pub fn of(rows: Rows, window: Option<(Range<i64>, &str)>) -> Self {
        if let Some((window, name)) = &window {
            log::note(format!("{name}: {} to {}", rfc3339(window.start), rfc3339(window.end)));
        }
        match &rows {
            Rows::Changes(rows) if rows.is_empty() => log::note("no message has changed"),
            Rows::Words(rows) if rows.is_empty() => log::note("nothing is trending"),
            _ => {}
        }
        Self { rows, window: window.map(|it| it.0) }
    }

    /// Tells the user why there are no rows. That is an answer, not a failure.
    pub fn none(reason: impl Display) -> Self {
        log::note(reason);
        Self { rows: Rows::Changes(Vec::new()), window: None }
    }

    /// Prints up to `n` rows. Times in a table are in `zone`.
    pub fn print(self, output: OutputOption, n: usize, zone: &TimeZone) -> io::Result<()> {
        match (self.rows, output.form()) {
            (Rows::Changes(rows), Output::Json) => {
                print_json(rows.iter().map(Change::to_json), self.window)
            }
            (Rows::Changes(rows), Output::Table) => {
                io::stdout().write_all(table(&rows, terminal_width(), zone).as_bytes())
            }
            (Rows::Changes(rows), _) => print_changes(output, &rows),
            (Rows::Words(trends), form) => {
                let groups = group(trends);
                let groups = groups.iter().take(n).map(Vec::as_slice);
                match form {
                    Output::Json => print_json(groups.map(words_json), self.window),
                    _ => print_words(output, groups),
                }
            }
        }
    }
}

fn print_json(objects: impl Iterator<Item = Value>, window: Option<Range<i64>>) -> io::Result<()> {
    let with_window = |mut object: Value| {
        if let Some(window) = &window {
            object["start"] = rfc3339(window.start).into();
            object["end"] = rfc3339(window.end).into();
        }
        object
    };
    writeln!(io::stdout(), "{:#}", objects.map(with_window).collect::<Value>())
}

/// A row's figures are those of its first word.
fn words_json(group: &[Trend]) -> Value {
    let mut object = serde_json::json!(group[0]);
    object["new"] = group[0].is_new().into();
    object["words"] = group.iter().map(|trend| trend.word.as_str()).collect();
    object["change"] = if group[0].is_new() { "new" } else { "up" }.into();
    object
}

fn print_words<'a>(
    output: OutputOption,
    groups: impl Iterator<Item = &'a [Trend]>,
) -> io::Result<()> {
    let rows = groups.map(|group| {
        let (first, shown) =
            (&group[0], if output.form() == Output::Table { WORDS_SHOWN } else { group.len() });
        let mut words =
            group.iter().take(shown).map(|trend| trend.word.as_str()).collect::<Vec<_>>().join(" ");
        if group.len() > shown {
            words += &format!(" +{}", group.len() - shown);
        }
        [
            Cell::Text(words.into()),
            Cell::Count(first.count),
            Cell::Real(first.expected),
            Cell::Real(first.score),
            if first.is_new() { "new" } else { "up" }.into(),
            first.example.as_deref().unwrap_or_default().into(),
        ]
    });
    output.print(["words", "count", "expected", "score", "change", "example"], rows)
}

/// The columns of rising words come first.
fn print_changes(output: OutputOption, rows: &[Change]) -> io::Result<()> {
    let one_line = |text: &str| Cell::Text(text.replace(char::is_control, " ").into());
    let rows = rows.iter().map(|row| {
        [
            Cell::Text(row.words().join(" ").into()),
            Cell::Count(row.count),
            Cell::Real(row.expected),
            Cell::Real(row.score),
            row.change.name().into(),
            one_line(row.example.as_deref().unwrap_or_default()),
            row.message.as_str().into(),
            row.severity.name().into(),
            row.since.as_deref().map_or(Cell::Missing, Cell::from),
            one_line(&row.streams.join(",")),
            row.line.map_or(Cell::Missing, Cell::Count),
        ]
    });
    let header = [
        "words", "count", "expected", "score", "change", "example", "message", "severity", "since",
        "streams", "line",
    ];
    output.print(header, rows)
}

fn terminal_width() -> usize {
    let size = io::stdout().is_terminal().then(ratatui::crossterm::terminal::size);
    size.and_then(Result::ok)
        .map(|size| usize::from(size.0))
        .filter(|&it| it > 0)
        .unwrap_or(DEFAULT_WIDTH)
}

/// One line for each row, within `width` if that leaves room to read. Empty columns are left out.
fn table(rows: &[Change], width: usize, zone: &TimeZone) -> String {
    let column = |name: &str, cell: &dyn Fn(&Change) -> String| {
        let cells: Vec<_> = rows.iter().map(|row| printable(&cell(row)).into_owned()).collect();
        cells.iter().any(|cell| !cell.is_empty()).then(|| [vec![name.to_owned()], cells].concat())
    };
    let change = |row: &Change| match row.severity {
        Severity::None => row.change.name().to_owned(),
        severity => format!("{} {severity}", row.change.name()),
    };
    let count = |row: &Change| match row.expected {
        0.0 if row.count == 0 => format!("{} so far", row.total),
        0.0 => row.count.to_string(),
        expected @ ..10.0 => format!("{} ({expected:.1})", row.count),
        expected => format!("{} ({expected:.0})", row.count),
    };
    let onset = |row: &Change| {
        Some(row.since.as_deref()?.parse::<Timestamp>().ok()?.to_zoned_datetime(zone.clone()))
    };
    let days = Vec::from_iter(rows.iter().filter_map(onset).map(|time| time.date()));
    let form = if days.iter().all(|day| *day == days[0]) { "%H:%M:%S" } else { "%b %d %H:%M" };
    let since =
        |row: &Change| onset(row).map(|it| it.strftime(form).to_string()).unwrap_or_default();
    let stream = |row: &Change| {
        let more =
            Some(row.streams.len() - 1).filter(|&more| more > 0).map(|more| format!(" +{more}"));
        let name = printable(&row.streams[0]).into_owned();
        cut_stream(&name, (width / 4).min(WIDEST_STREAM)) + &more.unwrap_or_default()
    };
    let has_expected = rows.iter().any(|row| row.expected > 0.0);
    let columns = [
        column("MESSAGE", &|row| row.message.clone()),
        column("CHANGE", &change),
        column(if has_expected { "COUNT (USUAL)" } else { "COUNT" }, &count),
        column("SINCE", &since),
        column("STREAM", &stream),
        column("LINE", &|row| row.line.map(|line| line.to_string()).unwrap_or_default()),
    ];
    let columns: Vec<_> = columns.into_iter().flatten().collect();
    let mut widths: Vec<_> =
        columns.iter().map(|it| it.iter().map(|cell| cell.width()).max().unwrap_or(0)).collect();
    let Some((message, others)) = widths.split_first_mut() else { return String::new() };
    let room = width.saturating_sub(others.iter().map(|width| width + 2).sum());
    *message = room.max(NARROWEST_MESSAGE).min(*message);
    let line = |at: usize| {
        let cells = columns.iter().zip(&widths).map(|(column, &width)| {
            let text = cut(&column[at], width);
            format!("{text}{}", " ".repeat(width - text.width().min(width)))
        });
        cells.collect::<Vec<_>>().join("  ").trim_end().to_owned() + "\n"
    };
    (0..=rows.len()).map(line).collect()
}

/// The characters that fit in `width` columns.
fn fitting(text: impl Iterator<Item = char>, mut width: usize) -> impl Iterator<Item = char> {
    text.take_while(move |c| {
        width.checked_sub(c.width().unwrap_or(0)).map(|left| width = left).is_some()
    })
}

fn cut(text: &str, width: usize) -> Cow<'_, str> {
    match text.width() <= width {
        true => text.into(),
        false => {
            fitting(text.chars(), width.saturating_sub(1)).chain(['…']).collect::<String>().into()
        }
    }
}

/// A path says most at its end. A pod's name follows its namespace, and ends in a hash.
fn cut_stream(name: &str, width: usize) -> String {
    let parts: Vec<_> = name.split('/').collect();
    match parts[..] {
        _ if name.width() <= width => name.into(),
        [namespace, pod, container] if !namespace.is_empty() && !container.contains('.') => {
            cut(&format!("…/{pod}/{container}"), width).into()
        }
        _ => {
            let end: Vec<_> = fitting(name.chars().rev(), width.saturating_sub(1)).collect();
            ['…'].into_iter().chain(end.into_iter().rev()).collect()
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::trend::Direction;

    #[test]
    fn a_table_fits_the_terminal_and_cannot_steer_it() {
        let row = |message: &str, stream: &str| Change {
            message: message.into(),
            change: Direction::Up,
            severity: Severity::Error,
            since: Some("2026-03-01T10:35:07Z".into()),
            streams: vec![stream.into(), "other".into()],
            count: 60,
            total: 90,
            expected: 2.5,
            score: 99.0,
            example: None,
            line: None,
            file: None,
        };
        let rows = [
            row(&"世界 ".repeat(40), "shop/checkout-7f8d7d756d-k7b9j/server"),
            row("\u{1b}[2J", "/var/log/nginx/sites/shop/error.log"),
        ];
        let expected = "\
MESSAGE                      CHANGE    COUNT (USUAL)  SINCE     STREAM
世界 世界 世界 世界 世界 …   up error  60 (2.5)       10:35:07  …/checkout-7f8d7d756d… +1
\\u{1b}[2J                    up error  60 (2.5)       10:35:07  …/sites/shop/error.log +1
";
        assert_eq!(table(&rows, 89, &TimeZone::UTC), expected);
        let earlier = Change { since: Some("2026-02-28T14:00:00Z".into()), ..row("a", "b") };
        let two_days = table(&[earlier, row("c", "d")], 80, &TimeZone::UTC);
        assert!(two_days.contains("Feb 28 14:00") && two_days.contains("Mar 01 10:35"));
        assert_eq!(table(&[], 80, &TimeZone::UTC), "");
    }
}
