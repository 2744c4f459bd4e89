//! Progress on stderr: a bar on a terminal, a line for each tenth elsewhere, and each failure.

use std::collections::HashSet;
use std::sync::Mutex;

use hostcheck_reports::{Verdict, finding_line, result_line};
use indicatif::{ProgressBar, ProgressFinish, ProgressStyle};

use crate::judge::Conclusion;
use crate::sandbox::say;

const PLAIN_LINES: u64 = 10;

pub struct Ticker {
    bar: ProgressBar,
    total: u64,
    unit: &'static str,
    /// What has been announced already. `None` where failures are not announced.
    announced: Option<Mutex<HashSet<String>>>,
}

impl Ticker {
    /// For a run, in which a failure is news.
    pub fn announcing(total: usize) -> Self {
        Self { announced: Some(Mutex::default()), ..Self::counting(total as u64, "scenarios") }
    }

    pub fn counting(total: u64, unit: &'static str) -> Self {
        let style = ProgressStyle::with_template("{bar:24} {pos}/{len} {elapsed} {wide_msg}");
        let bar = ProgressBar::new(total).with_style(style.expect("the template is valid"));
        Self { bar: bar.with_finish(ProgressFinish::AndClear), total, unit, announced: None }
    }

    pub fn silent() -> Self {
        Self { bar: ProgressBar::hidden(), total: 0, unit: "", announced: None }
    }

    pub fn say(&self, text: &str) {
        self.bar.suspend(|| say(text));
    }

    /// One broken adapter or control gives many equal results, of which the first is enough.
    pub fn conclude(&self, conclusion: &Conclusion) {
        if let Some(announced) = &self.announced {
            let is_news =
                |key: &str| announced.lock().expect("no holder panics").insert(key.into());
            let result = &conclusion.result;
            let key = if result.verdict == Verdict::Fail { &result.id } else { result.sentence() };
            if result.verdict.is_bad() && is_news(key) {
                self.say(&result_line(result));
            }
            for finding in conclusion.findings.iter().filter(|one| one.fails.is_empty()) {
                if is_news(&format!(
                    "{} {:?} {:?}",
                    finding.requirement, finding.way_out, finding.check
                )) {
                    self.say(&finding_line(finding));
                }
            }
        }
        self.advance(conclusion.result.id.clone());
    }

    pub fn advance(&self, message: String) {
        self.bar.set_message(message);
        self.bar.inc(1);
        let (done, total) = (self.bar.position(), self.total);
        let stride = total.div_ceil(PLAIN_LINES).max(PLAIN_LINES);
        if self.bar.is_hidden() && done <= total && (done.is_multiple_of(stride) || done == total) {
            say(format_args!("{done}/{total} {}", self.unit));
        }
    }
}
