//! The table of times, ratios and targets.

use std::collections::{BTreeMap, BTreeSet};

use super::contender::Contender::{self, Longshore, Script};
use super::race::Times;
use super::work::{THREE_ROWS_TARGET_SECONDS, Work};
use crate::report::{Sample, memory_headings, print_table, ratio, seconds};
use crate::rig::Rig;

const WORKER_TARGET_MB: u64 = 256;
const PROCESS_TARGET_MB: u64 = 512;

pub struct Results {
    pub title: String,
    pub has_targets: bool,
    pub works: BTreeMap<Work, Times>,
    /// The first run and a later one.
    pub three_rows: Option<[Sample; 2]>,
    /// Whether the script's time beside `--full` and the log is that of its 1% nights, which are the same work for it.
    pub shares_rival: bool,
}

/// How many times as fast as `rival` Longshore was.
pub fn speedup(times: &Times, rival: Contender) -> Option<f64> {
    Some(times.get(&rival)?.seconds / times[&Longshore].seconds)
}

impl Results {
    pub fn contenders(&self) -> BTreeSet<Contender> {
        self.works.values().flat_map(Times::keys).copied().collect()
    }

    pub fn print(&self, rig: &Rig) {
        let rivals: Vec<_> = self.contenders().into_iter().filter(|&contender| contender != Longshore).collect();
        let mut headings = vec!["Work", Longshore.label()];
        headings.extend(rivals.iter().flat_map(|rival| [rival.label(), "Ratio"]));
        headings.extend(self.has_targets.then_some("Target"));
        headings.extend(memory_headings(rig));

        let row = |label: String, times: &Times, target: Option<String>| {
            let mut row = vec![label, seconds(times[&Longshore].seconds)];
            for &rival in &rivals {
                row.push(times.get(&rival).map(|sample| seconds(sample.seconds)).unwrap_or_default());
                row.push(speedup(times, rival).map(ratio).unwrap_or_default());
            }
            row.extend(self.has_targets.then(|| target.unwrap_or_default()));
            row.extend(times[&Longshore].memory_cells());
            row
        };
        let works = self.works.iter().map(|(&work, times)| {
            let target = work.target().zip(speedup(times, Script));
            row(work.label().into(), times, target.map(|(target, got)| verdict(&format!("{target}×"), got >= target)))
        });
        let three_rows = self.three_rows.iter().flatten().zip(["first", "later"]).map(|(sample, run)| {
            let limit = THREE_ROWS_TARGET_SECONDS;
            let label = format!("{}, {run} run", Work::ThreeRows.label());
            let target = verdict(&format!("{limit} s"), sample.seconds < limit);
            row(label, &Times::from([(Longshore, sample.clone())]), Some(target))
        });
        print_table(&self.title, &headings, works.chain(three_rows));

        println!();
        if self.shares_rival && rivals.contains(&Script) {
            println!("The script reads everything on every night, so its 1% nights stand beside --full and the log.");
        }
        if self.has_targets {
            self.print_memory_targets(rig);
        }
    }

    fn print_memory_targets(&self, rig: &Rig) {
        let peaks = || self.works.values().map(|times| &times[&Longshore].peaks);
        let report = |whose: &str, limit: u64, peak: Option<&u64>| {
            if let Some(&peak) = peak {
                println!("Memory target for {whose}: {}.", verdict(&format!("{limit} MB"), peak <= limit * 1024));
            }
        };
        report("any process", PROCESS_TARGET_MB, peaks().flatten().max());
        if rig.options.cluster {
            report("a worker", WORKER_TARGET_MB, peaks().filter_map(|peaks| peaks.last()).max());
        }
    }
}

fn verdict(target: &str, is_met: bool) -> String {
    format!("{target}, {}", if is_met { "met" } else { "MISSED" })
}
