//! What each table is made from, drawn in columns from the sources to the aggregates.

use std::collections::{BTreeMap, BTreeSet};

use itertools::Itertools;
use longshore_common::Result;
use longshore_warehouse::monitoring::TableRecord;
use maud::{Markup, html};

use super::{Page, Visit, parts, tables};
use crate::words;

const WIDTH: usize = 172;
const HEIGHT: usize = 46;
const COLUMN: usize = 226;
const ROW: usize = 60;
const LONGEST_LABEL: usize = 21;
/// With more, the staged tables that no model reads are only counted.
const MOST_UNREAD: usize = 12;

/// Of sources, staged tables, dimensions, facts and aggregates.
const COLOURS: [&str; 5] = ["plan", "stage", "prepare", "publish", "updated"];

struct Node<'a> {
    /// Absent for a source.
    table: Option<&'a TableRecord>,
    inputs: Vec<&'a str>,
}

/// By name. A source's has no dot, so it is no table's.
type Graph<'a> = BTreeMap<&'a str, Node<'a>>;

impl Visit<'_> {
    pub(super) async fn lineage(&self) -> Result<Page> {
        let graph = graph(&self.reader.tables().await?, None).map(|graph| html! { section.card { (graph) } });
        Ok(Page::new("Lineage", graph.unwrap_or_else(|| parts::empty("It appears with the first published batch."))))
    }
}

/// With a `focus`, only what flows into that table or out of it.
pub fn graph(tables: &[TableRecord], focus: Option<&str>) -> Option<Markup> {
    let mut graph = Graph::new();
    for table in tables {
        let mut inputs = table.inputs.iter().map(String::as_str).collect_vec();
        if let Some((source, _)) = table.summary.name.split_once('.').filter(|_| table.kind.is_none()) {
            graph.insert(source, Node { table: None, inputs: Vec::new() });
            inputs.push(source);
        }
        graph.insert(&table.summary.name, Node { table: Some(table), inputs });
    }
    let edges = graph.iter().flat_map(|(name, node)| node.inputs.iter().map(|input| (*input, *name))).collect_vec();
    let (upstream, downstream) =
        (edges.iter().map(|&(from, to)| (to, from)).into_group_map(), edges.iter().copied().into_group_map());
    let is_unread =
        |name: &str, node: &Node| node.table.is_some_and(|it| it.kind.is_none()) && !downstream.contains_key(name);
    let mut left_out = 0;
    if let Some(focus) = focus {
        let focus = *graph.get_key_value(focus)?.0;
        let mut related = BTreeSet::from([focus]);
        for neighbours in [&upstream, &downstream] {
            let mut due = vec![focus];
            while let Some(name) = due.pop() {
                due.extend(neighbours.get(name).into_iter().flatten().filter(|next| related.insert(next)));
            }
        }
        graph.retain(|name, _| related.contains(name));
    } else if graph.iter().filter(|(name, node)| is_unread(name, node)).count() > MOST_UNREAD {
        left_out = graph.len();
        graph.retain(|name, node| !is_unread(name, node));
        left_out -= graph.len();
    }
    let places = lay_out(&graph);
    let (right, bottom) = (places.values().map(|at| at.0).max()?, places.values().map(|at| at.1).max()?);
    let lines = edges.iter().filter_map(|(from, to)| Some((*places.get(from)?, *places.get(to)?)));
    Some(html! {
        div.scroll { svg.graph width=(right + WIDTH + 2) height=(bottom + ROW) {
            @for (from, to) in lines { path d=(route(from, to)) {} }
            @for (name, place) in &places { (graph[name].draw(name, *place, focus == Some(name))) }
        } }
        @if left_out > 0 {
            p.lead { a href="/tables" { (words::counted(left_out as u64, "more table")) } " are staged, and no model reads them." }
        }
    })
}

/// A line that crosses a column runs between two rows. Behind a table, it would seem to lead into it.
fn route(from: (usize, usize), to: (usize, usize)) -> String {
    const GAP: usize = COLUMN - WIDTH;
    let curve = |x: usize, y, end_y| format!("C{0} {y} {0} {end_y} {1} {end_y}", x + GAP / 2, x + GAP);
    let (x, y, end_y) = (from.0 + WIDTH, from.1 + HEIGHT / 2, to.1 + HEIGHT / 2);
    if to.0 <= x + GAP {
        return format!("M{x} {y}{}", curve(x, y, end_y));
    }
    let (gutter, last) = (if end_y < y { y - ROW / 2 + 3 } else { y + ROW / 2 - 3 }, to.0 - GAP);
    format!("M{x} {y}{}H{last}{}", curve(x, y, gutter), curve(last, gutter, end_y))
}

/// Each table stands right of all its inputs, and about level with them.
fn lay_out<'a>(graph: &Graph<'a>) -> BTreeMap<&'a str, (usize, usize)> {
    let (mut places, mut columns) = (BTreeMap::<&str, (usize, usize)>::new(), Vec::new());
    while places.len() < graph.len() {
        let is_placed = |input: &&str| places.contains_key(input) || !graph.contains_key(input);
        let waiting = graph.iter().filter(|(name, _)| !places.contains_key(*name));
        let ready = waiting.filter(|(_, node)| node.inputs.iter().all(is_placed)).map(|(name, node)| {
            let levels = node.inputs.iter().filter_map(|input| places.get(input)).map(|at| at.1).collect_vec();
            let is_early = columns.len() < node.layer();
            (is_early, levels.iter().sum::<usize>() / levels.len().max(1), *name)
        });
        let ready = ready.sorted().collect_vec();
        let has_later = ready.iter().any(|(is_early, ..)| !is_early);
        let column = ready.iter().filter(|(is_early, ..)| !(*is_early && has_later)).map(|it| it.2).collect_vec();
        if column.is_empty() {
            break;
        }
        places
            .extend(column.iter().enumerate().map(|(row, name)| (*name, (1 + columns.len() * COLUMN, 1 + row * ROW))));
        columns.push(column);
    }
    // Short columns are centred, as far as that keeps them on the first screen.
    let tallest = columns.iter().map(Vec::len).max().unwrap_or(0).min(12);
    for column in &columns {
        for name in column {
            places.entry(name).and_modify(|at| at.1 += tallest.saturating_sub(column.len()) / 2 * ROW);
        }
    }
    places
}

impl Node<'_> {
    /// Its place in `COLOURS`, which is also the first column that it belongs in.
    fn layer(&self) -> usize {
        match self.table.map(|table| table.kind.as_deref()) {
            None => 0,
            Some(None) => 1,
            Some(Some(kind)) if kind.contains("dimension") || kind == "calendar" => 2,
            Some(Some("aggregate")) => 4,
            Some(Some(_)) => 3,
        }
    }

    fn draw(&self, name: &str, (x, y): (usize, usize), is_focus: bool) -> Markup {
        let what = self.table.map_or("source".to_owned(), tables::kind);
        let colour = COLOURS[self.layer()];
        let cut = name.char_indices().nth(LONGEST_LABEL).map(|(end, _)| format!("{}…", &name[..end]));
        html! {
            a href=[self.table.map(|_| parts::table_url(name))] { svg x=(x) y=(y) width=(WIDTH) height=(HEIGHT) {
                title { (name) }
                rect.node.focus[is_focus] x="0.5" y="0.5" width=(WIDTH - 1) height=(HEIGHT - 1) rx="7" {}
                rect.(colour) x="7" y="9" width="3" height=(HEIGHT - 18) rx="1.5" {}
                text x="17" y="20" { (cut.as_deref().unwrap_or(name)) }
                text.faint x="17" y="36" { (what) }
            } }
        }
    }
}
