//! The report that ends a run in the terminal. No line begins with a host's own text.

use std::fmt::{self, Write};

use console::{Style, style};

use crate::TERMS;
use crate::sections::Standing;
use crate::summary::{Printable, Summary};
use crate::{Finding, Moment, Run, ScenarioResult, Verdict, WHAT_PASSING_DOES_NOT_SHOW, visible};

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

pub fn finding_line(Finding { requirement, example, did, .. }: &Finding) -> String {
    visible(&format!("{} fail {requirement}, seen in {example}: {did}", Verdict::Fail.symbol()))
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
            match section.standing {
                Standing::Choice => {
                    writeln!(out, "  ◇ {}: {}", finding.requirement, finding.sentence())?
                }
                _ => write_finding(out, summary, finding)?,
            }
        }
    }
    write_untested(out, summary)?;
    write_totals(out, summary)
}

fn write_finding<'a>(out: &mut String, summary: &Summary<'a>, finding: &'a Finding) -> fmt::Result {
    let Finding { requirement, severity, example, .. } = finding;
    writeln!(out, "\n{} ({severity}): {}", paint(Verdict::Fail, requirement), finding.sentence())?;
    field(out, "must", summary.must(finding))?;
    for (label, remark) in summary.remarks(finding) {
        field(out, label, remark)?;
    }
    field(out, "case", example)?;
    if finding.seen != finding.did {
        field(out, "seen", &finding.seen)?;
    }
    for moment in finding.key_moments() {
        field(out, "at", &moment_line(moment))?;
    }
    write_stderr_and_rerun(out, &finding.stderr, &finding.rerun)?;

    let own = format!("{requirement}/");
    let others = finding.scenarios.iter().filter(|id| *id != example);
    let others = Vec::from_iter(others.map(|id| id.strip_prefix(&own).unwrap_or(id)));
    match others.split_at_checked(CASES_NAMED) {
        _ if others.is_empty() => Ok(()),
        Some((named, more @ [_, ..])) => {
            field(out, "also", &format!("{} and {} more", named.join(", "), more.len()))
        }
        _ => field(out, "also", &others.join(", ")),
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
            write_stderr_and_rerun(out, &problem.stderr, &problem.rerun)?;
        }
    }
    unsearched.iter().try_for_each(|unsearched| writeln!(out, "  {unsearched}"))
}

fn write_stderr_and_rerun(out: &mut String, stderr: &[String], rerun: &str) -> fmt::Result {
    let skipped = stderr.len().saturating_sub(STDERR_LINES_SHOWN);
    stderr[skipped..].iter().try_for_each(|line| field(out, "stderr", line))?;
    field(out, "rerun", rerun)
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
