//! The report that ends a run in the terminal.

use std::fmt::{self, Write};

use console::{Style, style};

use crate::current::{Lane, Run, Verdict, WHAT_PASSING_DOES_NOT_SHOW};
use crate::summary::{Printable, Row, Summary};

const REQUIREMENTS_NAMED: usize = 5;

/// Coloured only when stdout is a terminal that wants it.
pub fn terminal_report(run: &Run) -> String {
    let mut text = String::new();
    write_report(&mut text, &Printable::new(run).summary()).expect("a string takes any text");
    text
}

fn write_report(out: &mut String, summary: &Summary<'_>) -> fmt::Result {
    for row in summary.problems() {
        write_problem(out, row)?;
    }
    for (cause, scenarios) in summary.unsupported() {
        let mut requirements: Vec<_> =
            scenarios.iter().map(|scenario| scenario.requirement.as_str()).collect();
        requirements.dedup();
        let others = requirements.split_off(requirements.len().min(REQUIREMENTS_NAMED)).len();
        let more = if others > 0 { format!(" and {others} more") } else { String::new() };
        let mark = paint(Verdict::Unsupported, "unsupported");
        writeln!(out, "{mark} {cause}: {} in {}{more}", scenarios.len(), requirements.join(", "))?;
    }
    if !summary.unsupported().is_empty() {
        writeln!(out)?;
    }

    let run = summary.run;
    writeln!(out, "{}", style(run.host.title()).bold())?;
    for note in run.host.remarks() {
        writeln!(out, "  {}", style(note).dim())?;
    }
    for boundary in summary.boundaries() {
        writeln!(
            out,
            "  {} {}",
            paint(boundary.verdict, format!("{:<14}", boundary.name)),
            boundary.counts()
        )?;
    }
    writeln!(out)?;
    for profile in summary.profiles() {
        let verdict = paint(
            profile.conformance.look(),
            format!("{:<9} {:<9}", profile.name, profile.wording),
        );
        writeln!(
            out,
            "  {verdict} {} of {} requirements passed in full",
            profile.passed, profile.total
        )?;
    }
    writeln!(
        out,
        "\nScenarios: {} in {:.1} s, {}.",
        summary.counts(),
        run.duration_ms as f64 / 1000.0,
        run.sealing
    )?;
    if run.repeat > 1 {
        let unstable: Vec<_> = run
            .scenarios
            .iter()
            .filter(|scenario| scenario.unstable)
            .map(|scenario| scenario.id.as_str())
            .collect();
        writeln!(
            out,
            "Each ran {} times, and {} changed verdict. {}",
            run.repeat,
            unstable.len(),
            unstable.join(" ")
        )?;
    }
    if let Some(unsearched) = summary.unsearched() {
        writeln!(out, "{unsearched}")?;
    }
    if let Some(narrowing) = summary.narrowing() {
        writeln!(out, "{narrowing}")?;
    }
    writeln!(out, "{}", style(WHAT_PASSING_DOES_NOT_SHOW).dim())
}

fn write_problem(out: &mut String, row: &Row<'_>) -> fmt::Result {
    let worst = row.worst();
    writeln!(
        out,
        "{} {} ({} impact)",
        paint(row.verdict, row.verdict),
        style(&worst.id).bold(),
        row.info.impact
    )?;
    let mut field =
        |name: &str, text: &str| writeln!(out, "  {} {text}", style(format!("{name:<9}")).dim());
    field("must", &row.info.must)?;
    match worst.deciding_check().filter(|_| worst.verdict == Verdict::Fail) {
        Some(check) => {
            field("expected", &check.expected)?;
            field("seen", &check.seen)?;
        }
        None => field("cause", worst.cause.as_deref().unwrap_or_default())?,
    }
    let said = |from, to| worst.timeline.iter().filter(move |one| (one.from, one.to) == (from, to));
    if let Some(output) = said(Lane::Helper, Lane::Host).next() {
        field("helper", &output.label)?;
    }
    if let Some(answer) = said(Lane::Host, Lane::User).find(|one| one.label.contains(": ")) {
        field("host", &answer.label)?;
    }
    if let Some(first) = worst.seen_in.first() {
        field("seen in", &format!("{} of the scenarios, first in {first}", worst.seen_in.len()))?;
    }
    worst.stderr.iter().try_for_each(|line| field("stderr", line))?;
    field("rerun", &worst.rerun)?;
    for verdict in [Verdict::Error, Verdict::Fail, Verdict::Inconclusive] {
        let others =
            row.scenarios.iter().filter(|other| other.verdict == verdict && other.id != worst.id);
        let cases: Vec<_> = others.map(|other| other.case()).collect();
        if !cases.is_empty() {
            field("also", &format!("{verdict}: {}", cases.join(", ")))?;
        }
    }
    writeln!(out)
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
