//! Measurements, and how they are written.

use comfy_table::presets::ASCII_MARKDOWN;
use comfy_table::{CellAlignment, Table};

use crate::rig::Rig;

/// One timed run.
#[derive(Clone)]
pub struct Sample {
    pub seconds: f64,
    /// Peak memory in kibibytes, in the order of [`memory_headings`]. Empty for a rival.
    pub peaks: Vec<u64>,
}

impl Sample {
    pub fn of_rival(seconds: f64) -> Self {
        Self { seconds, peaks: Vec::new() }
    }

    /// The median time and the highest peaks of at least one sample.
    pub fn summary(samples: &[Self]) -> Self {
        let mut times: Vec<_> = samples.iter().map(|sample| sample.seconds).collect();
        times.sort_by(f64::total_cmp);
        let seconds = times[(times.len() - 1) / 2].midpoint(times[times.len() / 2]);
        let highest = |process: usize| samples.iter().map(|sample| sample.peaks[process]).max();
        Self { seconds, peaks: (0..samples[0].peaks.len()).filter_map(highest).collect() }
    }

    /// Tells of the run as soon as it has ended, so that the spread shows and a later failure loses nothing.
    pub fn announced(self, label: &str) -> Self {
        let figures: Vec<_> = [seconds(self.seconds)].into_iter().chain(self.memory_cells()).collect();
        eprintln!("{label}: {}", figures.join(", "));
        self
    }

    pub fn memory_cells(&self) -> impl Iterator<Item = String> {
        self.peaks.iter().map(|kibibytes| format!("{} MB", kibibytes.div_ceil(1024)))
    }
}

pub fn memory_headings(rig: &Rig) -> &'static [&'static str] {
    if rig.options.cluster { &["Coordinator's peak", "Worker's peak"] } else { &["Peak memory"] }
}

pub fn seconds(seconds: f64) -> String {
    let decimals = if seconds < 10.0 { 2 } else { 1 };
    format!("{seconds:.decimals$} s")
}

pub fn ratio(ratio: f64) -> String {
    let decimals = if ratio < 3.0 { 2 } else { 1 };
    format!("{ratio:.decimals$}×")
}

/// Prints a Markdown table whose first column names the row and whose others hold figures.
pub fn print_table(title: &str, headings: &[&str], rows: impl IntoIterator<Item = Vec<String>>) {
    let mut table = Table::new();
    table.load_style(ASCII_MARKDOWN).set_header(headings).add_rows(rows);
    for column in table.column_iter_mut().skip(1) {
        column.set_cell_alignment(CellAlignment::Right);
    }
    println!("\n{title}\n\n{table}");
}

#[cfg(test)]
mod tests {
    use super::Sample;

    #[test]
    fn a_summary_has_the_median_time_and_the_highest_peak_of_each_process() {
        let samples = [(9.0, [1, 30]), (1.0, [5, 10]), (2.0, [3, 20]), (4.0, [2, 40])]
            .map(|(seconds, peaks)| Sample { seconds, peaks: peaks.to_vec() });

        let (odd, even) = (Sample::summary(&samples[..3]), Sample::summary(&samples));

        assert_eq!((odd.seconds, odd.peaks), (2.0, vec![5, 30]));
        assert_eq!((even.seconds, even.peaks), (3.0, vec![5, 40]));
    }
}
