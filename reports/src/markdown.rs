//! Markdown for a pull request's summary, and for a matrix of hosts.

use std::fmt::{self, Write};

use strum::IntoEnumIterator;

use crate::matrix::{HOW_TO_COMPARE, Matrix};
use crate::picture::Reach;
use crate::problem::Problem;
use crate::summary::Summary;
use crate::text::{clip, spans};
use crate::{
    CHOICES, OPINIONS, PICTURE, PLACEHOLDERS, Party, Severity, TERMS, Verdict,
    WHAT_PASSING_DOES_NOT_SHOW, moment_line,
};

/// A pull request's comment may have 65,536 characters. Past this many, a problem gets its sentences alone.
const ROOM_FOR_EVIDENCE: usize = 36_000;
/// A job's summary may have 1 MiB.
const MAX_REPORT_BYTES: usize = 1_000_000;
const MAX_ABOUT_BYTES: usize = 4000;

pub(crate) fn write_run(out: &mut String, summary: &Summary<'_>) -> fmt::Result {
    let sample = if summary.run.sample { ", a sample" } else { "" };
    writeln!(out, "# hostcheck: {}{sample}\n", code(&summary.run.host.title()))?;
    let mut narrowing = prose(&summary.narrowing().unwrap_or_default());
    narrowing.extend(summary.why_none_failed().map(|why| format!(" {why}")));
    writeln!(out, "**{}** Scenarios: {}. {narrowing}\n", summary.headline(), summary.counts())?;
    summary.run.host.tested.iter().try_for_each(|tested| writeln!(out, "{}\n", prose(tested)))?;
    writeln!(out, "{PICTURE}\n\n{}", head_of_parties("What"))?;
    for (stake, cells) in summary.picture() {
        writeln!(out, "| {stake} | {} |", Vec::from_iter(cells.iter().map(reach)).join(" | "))?;
    }
    writeln!(out)?;
    if let Some(intention) = summary.intention() {
        writeln!(out, "**By design:** {}\n", prose(&intention))?;
    }
    let mut is_apart = false;
    for problem in summary.faults() {
        if problem.is_only_opinion() && !std::mem::replace(&mut is_apart, true) {
            writeln!(out, "\n{OPINIONS}\n")?;
        }
        writeln!(
            out,
            "{}. **{}:** {}",
            problem.number,
            problem.label(),
            prose(&problem.heading())
        )?;
    }
    writeln!(out, "\n{TERMS} {PLACEHOLDERS}\n\n{}", Severity::legend())?;
    summary.faults().try_for_each(|problem| write_problem(out, problem))?;
    if let Some(policy) = summary.policy_sentence() {
        writeln!(out, "\n## Choices of design\n\n{policy} {CHOICES}\n")?;
    }
    for finding in summary
        .problems
        .iter()
        .filter(|problem| problem.is_choice())
        .flat_map(|problem| &problem.findings)
    {
        writeln!(out, "- {}: {}", code(&finding.requirement), prose(&finding.sentence()))?;
    }
    write_answers(out, summary)?;
    write_untested(out, summary)?;
    writeln!(out, "\n## About this run\n\n{}", about(summary))?;
    if out.len() > MAX_REPORT_BYTES {
        let last_line = out[..out.floor_char_boundary(MAX_REPORT_BYTES)].rfind('\n');
        out.truncate(last_line.unwrap_or(0));
        writeln!(out, "\n\nThe rest is in `report.html`.")?;
    }
    writeln!(out, "\n{WHAT_PASSING_DOES_NOT_SHOW}")
}

fn write_problem(out: &mut String, problem: &Problem<'_>) -> fmt::Result {
    let (lead, has_room) = (problem.lead(), out.len() < ROOM_FOR_EVIDENCE);
    writeln!(
        out,
        "\n## {}. {} ({})\n",
        problem.number,
        prose(problem.title().trim_end_matches('.')),
        problem.label()
    )?;
    let requirements = Vec::from_iter(problem.requirements().into_iter().map(code));
    writeln!(
        out,
        "It breaks {}, and showed in {}.",
        requirements.join(" and "),
        crate::counted(problem.cases().len(), "case")
    )?;
    problem.parts().iter().try_for_each(|part| writeln!(out, "- {}", prose(&part.sentence())))?;
    for (label, text) in
        problem.brief().into_iter().chain(problem.explanation()).filter(|_| has_room)
    {
        let link = problem.link().filter(|_| label == "Basis").unwrap_or_default();
        writeln!(out, "\n**{label}:** {}", prose(format!("{text} {link}").trim_end()).trim_end())?;
    }
    writeln!(out, "\n**Run it again:** {}", code(&lead.rerun))?;
    if !has_room {
        return writeln!(out, "\nIts evidence is in `report.html`.");
    }
    for exhibit in &lead.exhibits {
        write_block(out, &exhibit.title, &exhibit.lines)?;
    }
    write_block(
        out,
        "The exchange",
        &Vec::from_iter(problem.exchange().into_iter().map(moment_line)),
    )
}

/// Indented, so that no text in it can end it.
fn write_block(out: &mut String, title: &str, lines: &[String]) -> fmt::Result {
    if !lines.is_empty() {
        writeln!(out, "\n{}:\n", prose(title))?;
    }
    lines.iter().try_for_each(|line| writeln!(out, "    {line}"))
}

fn write_answers(out: &mut String, summary: &Summary<'_>) -> fmt::Result {
    writeln!(out, "\n## Questions and profiles\n\n| Question | Answer |\n|---|---|")?;
    for answer in summary.answers() {
        let (short, detail) = (marked(answer.look, &answer.short), prose(&answer.detail));
        writeln!(out, "| {} | {short} {} |", answer.question, in_table(&detail))?;
    }
    writeln!(out, "\n| Profile | What it holds | Verdict | Count |\n|---|---|---|---|")?;
    for line in summary.profiles() {
        let (name, symbol) = (plain(line.name), line.look.symbol());
        writeln!(
            out,
            "| {name} | {} | {symbol} {} | {} |",
            line.meaning, line.standing, line.count
        )?;
    }
    Ok(())
}

fn write_untested(out: &mut String, summary: &Summary<'_>) -> fmt::Result {
    let (untested, unsearched) = (summary.untested(), summary.unsearched());
    if !untested.is_empty() || !unsearched.is_empty() {
        writeln!(out, "\n## What was not tested\n")?;
    }
    for group in untested {
        writeln!(
            out,
            "- **{}:** {} ({})",
            group.label,
            prose(group.reason),
            plain(&group.extent())
        )?;
        if let Some(said) = group.example_of_doubt().and_then(|example| example.last_refusal()) {
            writeln!(out, "  - The host said: {}", code(said))?;
        }
    }
    unsearched.iter().try_for_each(|unsearched| writeln!(out, "- {}", prose(unsearched)))
}

pub(crate) fn write_matrix(out: &mut String, matrix: &Matrix<'_>) -> fmt::Result {
    let titles: Vec<_> = matrix.titles().iter().map(|title| code(title)).collect();
    let line = |first: &str, cells: Vec<String>| {
        format!(
            "| {} | {} |",
            in_table(first),
            Vec::from_iter(cells.iter().map(|cell| in_table(cell))).join(" | ")
        )
    };
    let head =
        |first| format!("{}\n|---|{}", line(first, titles.clone()), "---|".repeat(titles.len()));
    writeln!(
        out,
        "# hostcheck: hosts side by side\n\n{} {HOW_TO_COMPARE}",
        plain(&matrix.dated())
    )?;
    for (name, hosts) in matrix.groups() {
        writeln!(out, "\n{}", head_of_parties(name))?;
        for (place, summary) in hosts {
            writeln!(
                out,
                "{}",
                line(&titles[place], summary.reach_of_each().iter().map(reach).collect())
            )?;
        }
    }
    writeln!(out, "\n{}", Severity::legend())?;
    writeln!(out, "\n{TERMS}\n\n## Questions\n\n{}", head("Question"))?;
    for answers in matrix.answers() {
        let cells =
            answers.iter().map(|answer| marked(answer.look, answer.short.trim_end_matches('.')));
        writeln!(out, "{}", line(answers[0].question, cells.collect()))?;
    }
    writeln!(out, "\n## Profiles\n\n{}", head("Profile"))?;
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
        "\n## Requirements that a host did not pass\n\nA failure is named by its severity. {CHOICES}\n\n{}",
        head("Requirement")
    )?;
    for row in failed {
        let cells = row.cells.into_iter().map(|cell| {
            cell.map_or("not run".into(), |cell| {
                format!("{} {}", marked(cell.look, &cell.mark), cell.extent)
            })
        });
        let name = format!("{} ({})", prose(row.info.title()), code(&row.info.id));
        writeln!(out, "{}", line(&name, cells.collect()))?;
    }
    writeln!(out, "\nNo host failed the other {}.\n\n{WHAT_PASSING_DOES_NOT_SHOW}", others.len())
}

fn head_of_parties(first: &str) -> String {
    let names = Vec::from_iter(Party::iter().map(|party| party.to_string()));
    format!("| {first} | {} |\n|---|{}", names.join(" | "), "---|".repeat(names.len()))
}

fn reach(cell: &Reach) -> String {
    match (cell.is_fault(), cell.detail.as_str()) {
        (true, _) => format!("**{}**", cell.word),
        (false, "") => cell.word.clone(),
        (false, detail) => format!("{}; {}", cell.word, prose(detail)),
    }
}

fn marked(look: Verdict, text: &str) -> String {
    if look == Verdict::Fail { format!("**{text}**") } else { text.into() }
}

fn about(summary: &Summary<'_>) -> String {
    let run = summary.run;
    let (version, date) = (plain(&run.hostcheck), plain(&run.started_at));
    let remarks = prose(&clip(&run.host.remarks().join(" "), MAX_ABOUT_BYTES));
    format!("hostcheck {version} made it at {date}, {}. {remarks}", run.sealing)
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
