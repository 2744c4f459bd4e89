//! The report that ends a run in the terminal. No line begins with a host's own text.

use std::fmt::{self, Write};

use console::{Style, style};

use crate::problem::Problem;
use crate::summary::{Printable, Summary};
use crate::{Moment, OPINIONS, Run, Sealing, Verdict, WayOut, clip_middle};

/// The rest get their sentences and their command.
const TOLD_IN_FULL: usize = 3;
/// Each has a reason of its own, which may differ only in a detail.
const DOUBTS_SHOWN: usize = 10;
const NOTES_SHOWN: usize = 2;
const STDERR_LINES_SHOWN: usize = 3;
const MAX_FIELD_BYTES: usize = 500;
/// The terminal has no glossary.
const BRIDGE: &str = "the bridge (see `hostcheck-reference bridge --help`)";

/// Coloured only when stdout is a terminal that wants it.
pub fn terminal_report(run: &Run) -> String {
    let mut text = String::new();
    write_report(&mut text, &Printable::new(run).summary()).expect("a string takes any text");
    text
}

/// The run in one line.
pub fn result_line(run: &Run) -> String {
    let printable = Printable::new(run);
    let summary = printable.summary();
    let (host, headline) = (summary.run.host.title(), summary.headline());
    let why = summary.why_none_failed().map(|why| format!(" {why}")).unwrap_or_default();
    let unseen = String::from_iter(summary.unsearched().iter().map(|part| format!(" {part}")));
    format!("Host: {host}. {headline} Scenarios: {}.{why}{unseen}\n", summary.counts())
}

pub fn moment_line(Moment { at_ms, from, to, label, offending, .. }: &Moment) -> String {
    let lanes = if from == to { from.to_string() } else { format!("{from} → {to}") };
    format!("{at_ms} ms, {}: {label}{}", lanes.to_lowercase(), if *offending { " ✗" } else { "" })
}

fn write_report(out: &mut String, summary: &Summary<'_>) -> fmt::Result {
    writeln!(out, "\nHost: {}. {}", style(summary.run.host.title()).bold(), summary.headline())?;
    let mut is_apart = false;
    for problem in &summary.problems {
        let is_opinion = problem.is_only_opinion() && !problem.is_choice();
        if is_opinion && !std::mem::replace(&mut is_apart, true) && problem.number > 1 {
            writeln!(out, "\n{OPINIONS}")?;
        }
        write_problem(out, problem)?;
    }
    write_doubts(out, summary)?;
    write_coverage(out, summary)
}

fn write_problem(out: &mut String, problem: &Problem<'_>) -> fmt::Result {
    let (lead, requirements) = (problem.lead(), problem.requirements().join(", "));
    let label = match problem.is_choice() {
        true => "◇ choice of design".into(),
        false => paint(Verdict::Fail, problem.label()).to_string(),
    };
    writeln!(out, "\n{label}: {} [{requirements}]", problem.heading())?;
    problem.parts().iter().try_for_each(|part| writeln!(out, "    - {}", part.sentence()))?;
    if problem.is_choice() {
        return Ok(());
    }
    if problem.number <= TOLD_IN_FULL {
        field(out, "when", &problem.conditions())?;
        field(out, "when", &lead.trigger)?;
        field(out, "seen", if lead.seen == lead.did { "" } else { &lead.seen })?;
        field(out, "file", if lead.way_out == Some(WayOut::File) { &lead.grounds } else { "" })?;
        field(out, "basis", &problem.basis_in_words())?;
        field(out, "as user", &problem.advice_for_user().replacen("the bridge", BRIDGE, 1))?;
        match problem.advice_for_maker() {
            "" => field(out, "must", &problem.info.must)?,
            remedy => field(out, "fix", remedy)?,
        }
    }
    field(out, "its SDK", &problem.inheritance())?;
    field(out, "maker", problem.intent.unwrap_or_default())?;
    problem.acceptances().try_for_each(|reason| field(out, "baseline", reason))?;
    rerun(out, &lead.rerun)
}

/// The scenarios that were inconclusive, broke, or met a mode that trusts its folder by design.
fn write_doubts(out: &mut String, summary: &Summary<'_>) -> fmt::Result {
    for (place, group) in summary.untested().iter().enumerate() {
        if group.is_by_design() {
            writeln!(out, "\nBy design: {} ({})", group.reason, group.extent())?;
        }
        let Some(example) = group.example_of_doubt() else { continue };
        let label = paint(example.verdict, group.label.to_lowercase());
        writeln!(out, "\n{label}: {} ({})", group.reason, group.extent())?;
        if place < DOUBTS_SHOWN {
            field(out, "it said", example.last_refusal().unwrap_or_default())?;
            let skipped = example.stderr.len().saturating_sub(STDERR_LINES_SHOWN);
            example.stderr[skipped..].iter().try_for_each(|line| field(out, "stderr", line))?;
            example.accepted.iter().try_for_each(|reason| field(out, "baseline", reason))?;
            rerun(out, &example.rerun)?;
        }
    }
    Ok(())
}

fn write_coverage(out: &mut String, summary: &Summary<'_>) -> fmt::Result {
    let (run, seconds) = (summary.run, summary.run.duration_ms as f64 / 1000.0);
    let mut line = format!("Scenarios: {} in {seconds:.1} s.", summary.counts());
    let untested = summary
        .untested()
        .into_iter()
        .filter(|group| !group.results.is_empty() && !group.is_by_design());
    if let Some(largest) =
        untested.filter(|group| group.example_of_doubt().is_none()).max_by_key(|group| group.cases)
    {
        line += &format!(" Of the unsupported, {}: {}", largest.cases, largest.reason);
    }
    for profile in summary.profiles().iter().filter(|profile| profile.look == Verdict::Pass) {
        line += &format!(" Profile {}: {}.", profile.name, profile.standing);
    }
    line.extend(summary.why_none_failed().map(|why| format!(" {why}")));
    line.extend(summary.narrowing().map(|narrowing| format!(" {narrowing}")));
    writeln!(out, "\n{line}")?;
    if run.repeat > 1 {
        let unstable = run.scenarios.iter().filter(|scenario| scenario.unstable);
        let ids: Vec<_> = unstable.map(|scenario| scenario.id.as_str()).collect();
        let (times, changed) = (run.repeat, ids.len());
        writeln!(out, "Each ran {times} times, and {changed} changed verdict. {}", ids.join(" "))?;
    }
    run.host
        .remarks()
        .iter()
        .take(NOTES_SHOWN)
        .try_for_each(|note| writeln!(out, "{}", style(format!("Note: {note}")).dim()))?;
    if run.sealing != Sealing::NetworkNamespace {
        writeln!(out, "The run was {}.", run.sealing)?;
    }
    summary.unsearched().iter().try_for_each(|unsearched| writeln!(out, "{unsearched}"))
}

fn field(out: &mut String, name: &str, text: &str) -> fmt::Result {
    match text {
        "" => Ok(()),
        _ => writeln!(
            out,
            "    {} {}",
            style(format!("{name:<8}")).dim(),
            clip_middle(text, MAX_FIELD_BYTES)
        ),
    }
}

/// Never cut short, since it is there to be pasted.
fn rerun(out: &mut String, command: &str) -> fmt::Result {
    writeln!(out, "    {} {command}", style("rerun   ").dim())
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
