//! Markdown for a pull request's summary, and for a matrix of hosts.

use std::fmt::{self, Write};

use crate::TERMS;
use crate::answers::Answer;
use crate::matrix::{LEGEND, Matrix};
use crate::sections::Standing;
use crate::summary::Summary;
use crate::text::spans;
use crate::{Finding, Verdict, WHAT_PASSING_DOES_NOT_SHOW};

/// A pull request's comment may have 65,536 characters.
const MAX_REPORT_BYTES: usize = 60_000;

pub(crate) fn write_run(out: &mut String, summary: &Summary<'_>) -> fmt::Result {
    writeln!(
        out,
        "# hostcheck: {}\n\n| Question | Answer |\n|---|---|",
        code(&summary.run.host.title())
    )?;
    for answer in summary.answers() {
        writeln!(out, "| {} | {} |", answer.question, in_table(&answer_text(&answer)))?;
    }
    writeln!(out, "\n{TERMS}\n\n| Profile | What it holds | Verdict | Count |\n|---|---|---|---|")?;
    for line in summary.profiles() {
        let (name, symbol) = (plain(line.name), line.look.symbol());
        writeln!(
            out,
            "| {name} | {} | {symbol} {} | {} |",
            line.meaning, line.standing, line.count
        )?;
    }
    for section in summary.sections() {
        writeln!(out, "\n## {}\n\n{}\n", section.title, section.about)?;
        for finding in &section.findings {
            write_finding(out, summary, finding, section.standing)?;
        }
    }
    let (untested, unsearched) = (summary.untested(), summary.unsearched());
    if !untested.is_empty() || unsearched.is_some() {
        writeln!(out, "\n## What was not tested\n")?;
    }
    for one in untested {
        writeln!(out, "- **{}:** {} ({})", one.label, prose(one.reason), plain(&one.extent()))?;
    }
    unsearched.iter().try_for_each(|unsearched| writeln!(out, "- {}", prose(unsearched)))?;
    writeln!(out, "\n## About this run\n\n{}", about(summary))?;
    if out.len() > MAX_REPORT_BYTES {
        let last_line = out[..out.floor_char_boundary(MAX_REPORT_BYTES)].rfind('\n');
        out.truncate(last_line.unwrap_or(0));
        writeln!(out, "\n\nThe rest is in `report.html`.")?;
    }
    writeln!(out, "\n{WHAT_PASSING_DOES_NOT_SHOW}")
}

fn write_finding<'a>(
    out: &mut String,
    summary: &Summary<'a>,
    finding: &'a Finding,
    standing: Standing,
) -> fmt::Result {
    let (requirement, sentence) = (code(&finding.requirement), prose(&finding.sentence()));
    if standing == Standing::Choice {
        return writeln!(out, "- {requirement}: {sentence}");
    }
    writeln!(out, "- **{}**, {requirement}: {sentence}", finding.severity)?;
    writeln!(out, "  - It must: {}", prose(summary.must(finding)))?;
    for (label, remark) in summary.remarks(finding) {
        writeln!(out, "  - Noted by the {label}: {}", prose(remark))?;
    }
    if finding.seen != finding.did {
        writeln!(out, "  - Seen: {}", prose(&finding.seen))?;
    }
    writeln!(out, "  - Run it again: {}", code(&finding.rerun))
}

pub(crate) fn write_matrix(out: &mut String, matrix: &Matrix<'_>) -> fmt::Result {
    let titles: Vec<_> = matrix.titles().iter().map(|title| code(title)).collect();
    let line = |first: &str, cells: Vec<String>| format!("| {first} | {} |", cells.join(" | "));
    let head = |first| {
        let columns = titles.iter().map(|title| in_table(title)).collect();
        format!("{}\n|---|{}", line(first, columns), "---|".repeat(titles.len()))
    };
    writeln!(out, "# hostcheck: hosts side by side\n\n{}", head("Question"))?;
    for answers in matrix.answers() {
        let cells =
            answers.iter().map(|answer| short_answer(answer, answer.short.trim_end_matches('.')));
        writeln!(out, "{}", line(answers[0].question, cells.collect()))?;
    }
    writeln!(out, "\n{TERMS}\n\n## Profiles\n\n{}", head("Profile"))?;
    for (profile, lines) in matrix.profiles() {
        let cells = lines.iter().map(|line| line.as_ref().map_or("", |line| line.standing).into());
        let name = format!("{}: {}", plain(profile.name), profile.meaning);
        writeln!(out, "{}", line(&name, cells.collect()))?;
    }

    let (failed, others): (Vec<_>, Vec<_>) = matrix
        .rows()
        .into_iter()
        .partition(|row| row.cells.iter().flatten().any(|cell| cell.failed || cell.look.is_bad()));
    writeln!(
        out,
        "\n## Requirements that a host did not pass\n\n{LEGEND}\n\n{}",
        head("Requirement")
    )?;
    for row in failed {
        let cells =
            row.cells.into_iter().map(|cell| cell.map(|cell| cell.mark).unwrap_or_default());
        writeln!(out, "{}", line(&in_table(&code(&row.info.id)), cells.collect()))?;
    }
    writeln!(out, "\nNo host failed the other {}.\n\n## What each host did\n", others.len())?;
    for (title, summary) in titles.iter().zip(matrix.summaries) {
        let mut sentences = Vec::from_iter(summary.narrowing());
        sentences.extend(
            summary.findings(Standing::Fault).into_iter().take(2).map(|one| one.sentence()),
        );
        sentences.extend(summary.policy_sentence());
        writeln!(out, "- {title}: {}. {}", summary.counts(), prose(&sentences.join(" ")))?;
    }
    writeln!(out, "\n{WHAT_PASSING_DOES_NOT_SHOW}")
}

fn short_answer(answer: &Answer, short: &str) -> String {
    if answer.look == Verdict::Fail && !short.is_empty() {
        format!("**{short}**")
    } else {
        short.into()
    }
}

fn answer_text(answer: &Answer) -> String {
    format!("{} {}", short_answer(answer, answer.short), prose(&answer.detail)).trim().into()
}

fn about(summary: &Summary<'_>) -> String {
    let run = summary.run;
    let (version, date) = (plain(&run.hostcheck), plain(&run.started_at));
    format!(
        "Scenarios: {}. hostcheck {version} ran them at {date}, {}. {}",
        summary.counts(),
        run.sealing,
        prose(&run.host.remarks().join(" "))
    )
}

/// A sentence that may hold a host's text. What could become a link or a mention is set as code.
fn prose(text: &str) -> String {
    let mut written = String::new();
    for (is_code, span) in spans(text) {
        if is_code {
            // Two spans that touched would make one fence of their backticks.
            written += if written.ends_with('`') { " " } else { "" };
            written += &code(span);
            continue;
        }
        let word = |word: &str| match ["@", "://", "www."].iter().any(|mark| word.contains(mark)) {
            true => format!(" {} ", code(word)),
            false => plain(word),
        };
        written += &span.split(' ').map(word).collect::<Vec<_>>().join(" ");
    }
    written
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
    cell.replace("\\|", "|").replace('|', "\\|")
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
