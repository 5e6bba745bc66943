//! The pieces that several pages use. `html!` escapes all text.

use longshore_common::{Counts, Status};
use maud::{Markup, Render, html};

use crate::words;

pub fn card(title: &str, body: Markup) -> Markup {
    html! { section.card { h2 { (title) } (body) } }
}

pub fn empty(text: &str) -> Markup {
    html! { p.empty { (prose(text)) } }
}

pub fn problem(title: impl Render, message: &str, remedy: Option<&str>) -> Markup {
    html! {
        section.card.problem {
            h2 { (title) }
            p.message { (prose(message)) }
            @if let Some(remedy) = remedy { p.remedy { b { "What to do " } (prose(remedy)) } }
        }
    }
}

/// Messages put commands and names between backticks.
pub fn prose(text: &str) -> Markup {
    let is_paired = text.matches('`').count().is_multiple_of(2);
    html! {
        @if is_paired {
            @for (place, part) in text.split('`').enumerate() { @if place % 2 == 1 { code { (part) } } @else { (part) } }
        } @else { (text) }
    }
}

pub fn tile(label: &str, value: impl Render, note: impl Render) -> Markup {
    html! { div.tile { span { (label) } strong { (value) } small { (note) } } }
}

/// A heading that starts with `>` is of a column of numbers.
pub fn table(headings: &[&str], rows: impl Iterator<Item = Markup>) -> Markup {
    html! {
        div.scroll { table {
            thead { tr { @for heading in headings {
                th.number[heading.starts_with('>')] { (heading.trim_start_matches('>')) }
            } } }
            tbody { @for row in rows { tr { (row) } } }
        } }
    }
}

pub fn number(value: u64) -> Markup {
    html! { td.number.faint[value == 0] { @if value == 0 { "–" } @else { (words::count(value)) } } }
}

pub fn counts(counts: Counts) -> Markup {
    html! { (number(counts.inserted)) (number(counts.updated)) (number(counts.deleted)) }
}

pub fn seconds(seconds: f64) -> Markup {
    html! { td.number { (words::duration(seconds)) } }
}

pub fn badge(status: Status) -> Markup {
    html! { span.badge.(tone(status)) { (words::name(status)) } }
}

pub fn tone(status: Status) -> &'static str {
    match status {
        Status::Published => "good",
        Status::Failed => "bad",
        Status::Running => "busy",
        _ => "undone",
    }
}

pub fn batch_link(batch: i32) -> Markup {
    html! { a href={ "/batches/" (batch) } { "Batch " (batch) } }
}

pub fn table_link(name: &str) -> Markup {
    html! { a href=(table_url(name)) { (name) } }
}

pub fn table_url(name: &str) -> String {
    format!("/tables?name={}", String::from_iter(url::form_urlencoded::byte_serialize(name.as_bytes())))
}

/// For a coordinate in a drawing that stretches with the page.
pub fn percent(part: f64, whole: f64) -> String {
    format!("{:.3}%", if whole > 0.0 { 100.0 * part / whole } else { 0.0 })
}
