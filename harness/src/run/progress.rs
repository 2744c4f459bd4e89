//! Progress on stderr: a bar on a terminal, and a line for each tenth elsewhere.

use std::io::Write;

use hostcheck_reports::current::ScenarioResult;
use indicatif::{ProgressBar, ProgressFinish, ProgressStyle};

const PLAIN_LINES: u64 = 10;

pub struct Ticker {
    bar: ProgressBar,
    total: u64,
}

impl Ticker {
    pub fn new(total: usize) -> Self {
        let style = ProgressStyle::with_template("{bar:24} {pos}/{len} {elapsed} {wide_msg}");
        let bar = ProgressBar::new(total as u64).with_style(style.expect("the template is valid"));
        Self { bar: bar.with_finish(ProgressFinish::AndClear), total: total as u64 }
    }

    pub fn silent() -> Self {
        Self { bar: ProgressBar::hidden(), total: 0 }
    }

    pub fn advance(&self, result: &ScenarioResult) {
        self.bar.set_message(result.id.clone());
        self.bar.inc(1);
        let (done, total) = (self.bar.position(), self.total);
        let stride = total.div_ceil(PLAIN_LINES).max(PLAIN_LINES);
        if self.bar.is_hidden() && done <= total && (done.is_multiple_of(stride) || done == total) {
            // Nobody reading progress is no reason to stop.
            let _ = writeln!(std::io::stderr(), "{done}/{total} scenarios");
        }
    }
}
