//! The results as an SVG bar chart. It has no background, and only mid-tones, which read on light and dark pages.

use super::contender::Contender::{self, DltDbt, Longshore, Script};
use super::results::{Results, speedup};
use crate::report::{ratio, seconds};

const WIDTH: f64 = 780.0;
const BARS_LEFT: f64 = 200.0;
const LONGEST_BAR: f64 = 400.0;
const BAR_HEIGHT: f64 = 15.0;
const BAR_PITCH: f64 = 19.0;
const GROUP_GAP: f64 = 16.0;
/// From the top of a bar to the baseline of its text.
const BASELINE: f64 = 12.0;
const TEXT: &str = "#768390";

fn colour(contender: Contender) -> &'static str {
    match contender {
        Longshore => "#1a8fb8",
        Script => "#9aa4af",
        DltDbt => "#cf9a56",
    }
}

pub fn draw(results: &Results) -> String {
    let mut shapes = Vec::new();
    for (place, contender) in results.contenders().into_iter().enumerate() {
        let x = BARS_LEFT + 120.0 * place as f64;
        shapes.extend([bar(x, 8.0, BAR_HEIGHT, contender), text(x + 22.0, 8.0, "", contender.label())]);
    }

    let slowest = results.works.values().flat_map(|times| times.values()).map(|run| run.seconds).fold(0.0, f64::max);
    let mut y = 44.0;
    for (work, times) in &results.works {
        let middle = y + BAR_PITCH * (times.len() - 1) as f64 / 2.0;
        shapes.push(text(BARS_LEFT - 12.0, middle, r#" text-anchor="end" font-weight="600""#, work.label()));
        for (&contender, sample) in times {
            let length = (LONGEST_BAR * sample.seconds / slowest).max(2.0);
            let mut label = seconds(sample.seconds);
            let mut style = String::new();
            if contender == Longshore {
                style = format!(r#" font-weight="600" fill="{}""#, colour(Longshore));
                label.extend(speedup(times, Script).map(|speedup| format!(" · {} as fast", ratio(speedup))));
            }
            shapes.extend([bar(BARS_LEFT, y, length, contender), text(BARS_LEFT + length + 7.0, y, &style, &label)]);
            y += BAR_PITCH;
        }
        y += GROUP_GAP;
    }

    let title = &results.title;
    let ratios = if results.contenders().contains(&Script) { " Ratios are to the script." } else { "" };
    shapes.push(text(WIDTH / 2.0, y, r#" text-anchor="middle" font-size="11.5""#, &format!("{title}.{ratios}")));
    format!(
        r#"<svg xmlns="http://www.w3.org/2000/svg" width="{WIDTH}" height="{height}" viewBox="0 0 {WIDTH} {height}"
     role="img" font-family="system-ui, Helvetica, Arial, sans-serif" font-size="13" fill="{TEXT}">
  <title>Seconds to load: {title}</title>
  {shapes}
</svg>
"#,
        height = y + 24.0,
        shapes = shapes.join("\n  "),
    )
}

fn bar(x: f64, y: f64, length: f64, contender: Contender) -> String {
    format!(r#"<rect x="{x}" y="{y}" width="{length:.1}" height="{BAR_HEIGHT}" rx="3" fill="{}"/>"#, colour(contender))
}

fn text(x: f64, y: f64, attributes: &str, words: &str) -> String {
    format!(r#"<text x="{x:.1}" y="{}"{attributes}>{words}</text>"#, y + BASELINE)
}
