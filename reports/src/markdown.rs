//! Markdown for a pull request's summary, and for a matrix of hosts.

use std::fmt::{self, Write};

use crate::current::{Verdict, WHAT_PASSING_DOES_NOT_SHOW, clip};
use crate::summary::{Row, Summary, matrix, titles};

/// Keeps the report inside the 65,536 characters that a pull request's comment may have.
const MAX_PROBLEM_BYTES: usize = 45_000;

pub(crate) fn write_run(out: &mut String, summary: &Summary<'_>) -> fmt::Result {
    let run = summary.run;
    writeln!(out, "# hostcheck: {}\n", code(&run.host.title()))?;
    if let Some(narrowing) = summary.narrowing() {
        writeln!(out, "{}\n", plain(&narrowing))?;
    }
    if let Some(unsearched) = summary.unsearched() {
        writeln!(out, "{}\n", plain(&unsearched))?;
    }
    writeln!(out, "| Profile | Verdict | Requirements passed in full |\n|---|---|---|")?;
    for profile in summary.profiles() {
        let symbol = profile.conformance.look().symbol();
        writeln!(
            out,
            "| {} | {symbol} {} | {} of {} |",
            plain(profile.name),
            profile.wording,
            profile.passed,
            profile.total
        )?;
    }
    writeln!(out, "\n| Boundary | Scenarios |\n|---|---|")?;
    for boundary in summary.boundaries() {
        writeln!(
            out,
            "| {} {} | {} |",
            boundary.verdict.symbol(),
            plain(boundary.name),
            boundary.counts()
        )?;
    }

    let problems = summary.problems();
    if !problems.is_empty() {
        writeln!(out, "\n## What is wrong, by impact")?;
    }
    for (written, row) in problems.iter().enumerate() {
        if out.len() > MAX_PROBLEM_BYTES {
            writeln!(out, "\n{} more are in `report.html`.", problems.len() - written)?;
            break;
        }
        writeln!(
            out,
            "\n### {} {} ({} impact)\n",
            row.verdict.symbol(),
            code(&row.info.id),
            row.info.impact
        )?;
        writeln!(
            out,
            "{}\n\n- {}\n- Rerun: {}",
            plain(&row.info.must),
            evidence(row),
            code(&row.worst().rerun)
        )?;
    }

    let unsupported = summary.unsupported();
    if !unsupported.is_empty() {
        writeln!(out, "\n## Unsupported\n")?;
    }
    for (cause, scenarios) in unsupported {
        let ids: Vec<_> = scenarios.iter().map(|scenario| scenario.id.as_str()).collect();
        writeln!(out, "- {} ({}): {}", plain(cause), ids.len(), code(&clip(&ids.join(", "), 300)))?;
    }
    writeln!(out, "\n## About this run\n\n{}\n\n{WHAT_PASSING_DOES_NOT_SHOW}", about(summary))
}

pub(crate) fn write_matrix(out: &mut String, summaries: &[Summary<'_>]) -> fmt::Result {
    let titles: Vec<_> = titles(summaries).iter().map(|title| code(title)).collect();
    let columns: Vec<_> = titles.iter().map(|title| in_table(title)).collect();
    let head = |first: &str| {
        format!("| {first} | {} |\n|---|{}", columns.join(" | "), "---|".repeat(titles.len()))
    };
    writeln!(out, "# hostcheck: requirements by host\n\n{}", head("Profile"))?;
    for name in profile_names(summaries) {
        write!(out, "| {} |", plain(name))?;
        for summary in summaries {
            match summary.profiles().iter().find(|profile| profile.name == name) {
                Some(profile) => write!(
                    out,
                    " {} {} ({}/{}) |",
                    profile.conformance.look().symbol(),
                    profile.wording,
                    profile.passed,
                    profile.total
                )?,
                None => write!(out, " not run |")?,
            }
        }
        writeln!(out)?;
    }

    let rows = matrix(summaries);
    writeln!(out, "\nEach verdict links to its evidence.\n\n{}", head("Requirement"))?;
    for (number, row) in rows.iter().enumerate() {
        write!(out, "| {} |", in_table(&code(&row.info.id)))?;
        for cell in &row.cells {
            match cell {
                Some(cell) => write!(
                    out,
                    " [{} {}](#evidence-{number}) |",
                    cell.verdict.symbol(),
                    cell.verdict
                )?,
                None => write!(out, " not run |")?,
            }
        }
        writeln!(out)?;
    }

    writeln!(out, "\n## Evidence")?;
    for (number, row) in rows.iter().enumerate() {
        writeln!(
            out,
            "\n### <a id=\"evidence-{number}\"></a>{}\n\n{}\n",
            code(&row.info.id),
            plain(&row.info.must)
        )?;
        // Hosts with the same evidence share a line.
        let mut lines: Vec<(String, Vec<&str>)> = Vec::new();
        for (title, text) in titles
            .iter()
            .zip(&row.cells)
            .filter_map(|(title, cell)| Some((title, evidence((*cell)?))))
        {
            match lines.iter_mut().find(|(known, _)| *known == text) {
                Some((_, hosts)) => hosts.push(title),
                None => lines.push((text, vec![title])),
            }
        }
        lines
            .iter()
            .try_for_each(|(text, hosts)| writeln!(out, "- {}: {text}", hosts.join(", ")))?;
    }
    writeln!(out, "\n## About these runs\n")?;
    for (title, summary) in titles.iter().zip(summaries) {
        writeln!(
            out,
            "- {title}: {} {}",
            about(summary),
            plain(&summary.narrowing().unwrap_or_default())
        )?;
    }
    writeln!(out, "\n{WHAT_PASSING_DOES_NOT_SHOW}")
}

pub(crate) fn profile_names<'a>(summaries: &'a [Summary<'_>]) -> Vec<&'a str> {
    let mut names = Vec::new();
    for name in summaries.iter().flat_map(|summary| &summary.run.profiles) {
        names.extend(Some(name.as_str()).filter(|name| !names.contains(name)));
    }
    names
}

fn evidence(row: &Row<'_>) -> String {
    let worst = row.worst();
    match &worst.cause {
        Some(cause) if worst.verdict != Verdict::Pass => {
            format!("{}. In {}: {}", row.counts(), code(worst.case()), code(cause))
        }
        _ => format!("{}.", row.counts()),
    }
}

fn about(summary: &Summary<'_>) -> String {
    let run = summary.run;
    let notes: String = run.host.remarks().iter().map(|note| format!(" {}", code(note))).collect();
    format!(
        "{}, with hostcheck {}, {}.{notes}",
        summary.counts(),
        plain(&run.hostcheck),
        run.sealing
    )
}

/// A code span, in which nothing is markup, a link or a mention.
fn code(text: &str) -> String {
    let longest_run = text.split(|character| character != '`').map(str::len).max().unwrap_or(0);
    let (fence, padding) =
        ("`".repeat(longest_run + 1), if longest_run > 0 || text.is_empty() { " " } else { "" });
    format!("{fence}{padding}{text}{padding}{fence}")
}

/// A table splits at `|` even inside a code span.
fn in_table(cell: &str) -> String {
    cell.replace('|', "\\|")
}

/// Escapes what Markdown would take for markup.
pub fn plain(text: &str) -> String {
    let mut escaped = String::new();
    for character in text.trim().chars() {
        escaped.extend("\\`*_[]<>#|~&!$".contains(character).then_some('\\'));
        escaped.push(character);
    }
    escaped
}
