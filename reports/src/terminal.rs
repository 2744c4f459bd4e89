//! The report that ends a run in the terminal. No line begins with a host's own text.

use std::fmt::{self, Write};

use console::{Style, style};

use crate::TERMS;
use crate::current::{Moment, Run, ScenarioResult, Verdict, WHAT_PASSING_DOES_NOT_SHOW, visible};
use crate::findings::{Finding, Kind};
use crate::summary::{Printable, Summary};

const STDERR_LINES_SHOWN: usize = 4;
const CASES_NAMED: usize = 6;
/// Each has a reason of its own, which may differ only in a detail.
const PROBLEMS_SHOWN: usize = 10;

/// Coloured only when stdout is a terminal that wants it.
pub fn terminal_report(run: &Run) -> String {
    let mut text = String::new();
    write_report(&mut text, &Printable::new(run).summary()).expect("a string takes any text");
    text
}

/// One result in one line, without colour.
pub fn result_line(result: &ScenarioResult) -> String {
    let ScenarioResult { verdict, id, .. } = result;
    visible(&format!("{} {verdict} {id}: {}", verdict.symbol(), result.sentence()))
}

pub fn moment_line(Moment { at_ms, from, to, label, offending }: &Moment) -> String {
    let lanes = if from == to { from.to_string() } else { format!("{from} → {to}") };
    format!("{at_ms} ms, {}: {label}{}", lanes.to_lowercase(), if *offending { " ✗" } else { "" })
}

fn write_report(out: &mut String, summary: &Summary<'_>) -> fmt::Result {
    writeln!(out, "\nHost: {}\n", style(summary.run.host.title()).bold())?;
    for answer in summary.answers() {
        writeln!(out, "{}", style(answer.question).bold())?;
        match answer.short {
            "" => writeln!(out, "  · {}", answer.detail)?,
            short => writeln!(out, "  {} {}", paint(answer.look, short), answer.detail)?,
        }
    }
    writeln!(out, "\n{}", style(TERMS).dim())?;
    for section in summary.sections() {
        writeln!(out, "\n{}. {}", style(section.title).bold(), section.about)?;
        for finding in &section.findings {
            match section.kind {
                Kind::Choice => writeln!(out, "  ◇ {}: {}", finding.row.info.id, finding.sentence)?,
                _ => write_finding(out, summary, finding)?,
            }
        }
    }
    write_untested(out, summary)?;
    write_totals(out, summary)
}

fn write_finding(out: &mut String, summary: &Summary<'_>, finding: &Finding<'_>) -> fmt::Result {
    let Finding { row, lead, sentence } = finding;
    writeln!(out, "\n{}: {sentence}", paint(Verdict::Fail, &row.info.id))?;
    field(out, "must", &row.info.must)?;
    for (label, remark) in finding.remarks(summary) {
        field(out, label, &remark)?;
    }
    let case = lead.seen_in.first().unwrap_or(&lead.id);
    field(out, "case", case)?;
    if let Some(cause) = lead.cause.as_ref().filter(|cause| *cause != lead.sentence()) {
        field(out, "seen", cause)?;
    }
    for moment in finding.key_moments() {
        field(out, "at", &moment_line(moment))?;
    }
    write_stderr_and_rerun(out, lead)?;
    let mut others = row.with(Verdict::Fail);
    others.retain(|other| other.id != lead.id);
    let named: Vec<_> = others.iter().take(CASES_NAMED).map(|other| other.case()).collect();
    match others.len() - named.len() {
        _ if others.is_empty() => Ok(()),
        0 => field(out, "also", &named.join(", ")),
        more => field(out, "also", &format!("{} and {more} more", named.join(", "))),
    }
}

fn write_untested(out: &mut String, summary: &Summary<'_>) -> fmt::Result {
    let (untested, unsearched) = (summary.untested(), summary.unsearched());
    if !untested.is_empty() || unsearched.is_some() {
        writeln!(out, "\n{}", style("What was not tested").bold())?;
    }
    for (place, one) in untested.iter().enumerate() {
        let look = one.problem().map_or(Verdict::Unsupported, |problem| problem.verdict);
        writeln!(out, "  {}: {} ({})", paint(look, one.label), one.reason, one.extent())?;
        if let Some(problem) = one.problem().filter(|_| place < PROBLEMS_SHOWN) {
            problem.accepted.iter().try_for_each(|reason| field(out, "baseline", reason))?;
            write_stderr_and_rerun(out, problem)?;
        }
    }
    unsearched.iter().try_for_each(|unsearched| writeln!(out, "  {unsearched}"))
}

fn write_stderr_and_rerun(out: &mut String, result: &ScenarioResult) -> fmt::Result {
    let skipped = result.stderr.len().saturating_sub(STDERR_LINES_SHOWN);
    result.stderr[skipped..].iter().try_for_each(|line| field(out, "stderr", line))?;
    field(out, "rerun", &result.rerun)
}

fn write_totals(out: &mut String, summary: &Summary<'_>) -> fmt::Result {
    let run = summary.run;
    writeln!(out, "\n{}. Each is a set of requirements.", style("Profiles").bold())?;
    for profile in summary.profiles() {
        let standing = paint(profile.look, format!("{:<9} {}", profile.name, profile.standing));
        let meaning = style(format!("({})", profile.meaning)).dim();
        writeln!(out, "  {standing}: {} {meaning}", profile.count)?;
    }
    writeln!(out)?;
    for note in run.host.remarks() {
        writeln!(out, "{}", style(format!("Note: {note}")).dim())?;
    }
    let seconds = run.duration_ms as f64 / 1000.0;
    writeln!(out, "Scenarios: {} in {seconds:.1} s, {}.", summary.counts(), run.sealing)?;
    if run.repeat > 1 {
        let unstable = run.scenarios.iter().filter(|scenario| scenario.unstable);
        let ids: Vec<_> = unstable.map(|scenario| scenario.id.as_str()).collect();
        let (times, changed) = (run.repeat, ids.len());
        writeln!(out, "Each ran {times} times, and {changed} changed verdict. {}", ids.join(" "))?;
    }
    writeln!(out, "{}", style(WHAT_PASSING_DOES_NOT_SHOW).dim())
}

fn field(out: &mut String, name: &str, text: &str) -> fmt::Result {
    writeln!(out, "    {} {text}", style(format!("{name:<8}")).dim())
}

fn paint(verdict: Verdict, text: impl fmt::Display) -> impl fmt::Display {
    let colour = match verdict {
        Verdict::Pass => Style::new().green(),
        Verdict::Unsupported => Style::new().dim(),
        Verdict::Partial | Verdict::Inconclusive => Style::new().yellow(),
        Verdict::Fail | Verdict::Error => Style::new().red(),
    };
    colour.apply_to(format!("{} {text}", verdict.symbol()))
}
