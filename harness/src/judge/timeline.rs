//! Turns a journal into the steps of a sequence diagram.

use std::net::IpAddr;

use hostcheck_mocks::current::{
    CallbackListener, CallbackPage, Difference, ERROR_WORDS, Entry, Event, HttpRequest, Place,
    Process, Progress, RequestKind, Then,
};
use hostcheck_protocol::current::{HelperForm, Operation};
use hostcheck_reports::{Lane, Moment, clip_middle};
use hostcheck_scenarios::Check;
use percent_encoding::percent_decode_str;
use serde_json::Value;

use super::callback::holds_markup;
use super::requests::{is_oauth, name_of};
use super::{Observation, Sighting, is_for_one_server};

const MAX_MOMENTS: usize = 80;
const MAX_OFFENDING: usize = 10;
const MAX_LABEL_BYTES: usize = 1200;

/// `offending` holds indexes of entries. Those and the user's steps are kept when a long timeline
/// is cut. Those of `leaks` that no mock saw are added.
pub fn timeline(seen: &Observation, offending: &[usize], leaks: &[&Sighting]) -> Vec<Moment> {
    let offending = &offending[..offending.len().min(MAX_OFFENDING)];
    let shown = |label: &str| clip_middle(&seen.values.mask(label), MAX_LABEL_BYTES);
    let note = |at_ms, label| Moment::new(at_ms, Lane::Host, Lane::Host, label);
    let (mut moments, mut left_out, mut lookups) = (Vec::new(), 0, 0);
    for (index, Entry { at_ms, event }) in seen.entries.iter().enumerate() {
        let offending = offending.contains(&index);
        if !offending && is_routine(event, seen) {
            continue;
        }
        let is_users = matches!(event, Event::Asked { .. } | Event::Answered { .. });
        if !offending && !is_users && moments.len() >= MAX_MOMENTS {
            left_out += 1;
        } else if let Some((from, to, label)) = arrow(event, seen) {
            let has_succeeded =
                matches!(event, Event::Request(HttpRequest { status: Some(200..300), .. }));
            moments.push(Moment {
                offending,
                is_refusal: matches!(event, Event::Answered { done: false, .. }),
                is_routine: has_succeeded && from == Lane::Host,
                ..Moment::new(*at_ms, from, to, shown(&label))
            });
            if let Event::Request(HttpRequest { status: Some(status), answer, .. }) = event
                && !answer.is_empty()
            {
                let label = shown(&format!("answers {status}, {answer}"));
                moments.push(Moment::new(*at_ms, to, from, label));
            }
            if let Event::Request(request) = event
                && request.kind == RequestKind::Lookup
                && !request.is_redirected()
                && !seen.values.is_strangers(request)
            {
                lookups += 1;
                let label = shown(&seen.trial.backend.on_lookup(lookups).describe());
                moments.push(Moment::new(*at_ms, Lane::Backend, Lane::Host, label));
            }
        }
    }
    for leak in leaks.iter().filter(|leak| leak.entry.is_none()).take(MAX_OFFENDING) {
        moments.push(Moment { offending: true, ..note(leak.at_ms, shown(&leak.tell())) });
    }
    moments.sort_by_key(|moment| moment.at_ms);
    if let Some(last) = seen.entries.last().filter(|_| left_out > 0) {
        moments.push(note(last.at_ms, format!("{left_out} more steps are left out")));
    }
    moments
}

/// What a reader does not need unless a check points at it.
fn is_routine(event: &Event, seen: &Observation) -> bool {
    match event {
        Event::Request(request) => {
            request.place == Place::Backend && request.kind != RequestKind::Lookup
        }
        Event::Answered { operation, done, .. } => {
            *done && matches!(operation, Operation::Configure | Operation::Shutdown)
        }
        Event::ToolCalled { .. } => seen.trial.host.account.is_none(),
        _ => false,
    }
}

pub(super) fn arrow(event: &Event, seen: &Observation) -> Option<(Lane, Lane, String)> {
    Some(match event {
        Event::Request(request) => {
            let from = match request.kind {
                RequestKind::OauthAuthorization => Lane::User,
                _ => Lane::Host,
            };
            (from, lane_of(request.place), request_label(request, seen))
        }
        Event::ToolCalled { meta, arguments, .. } => {
            let mut meta = meta.as_object().cloned().unwrap_or_default();
            // A host's other keys would crowd out the ones that are under test.
            meta.retain(|_, value| {
                value.get("entitlements").is_some() || seen.values.holds_secret(&value.to_string())
            });
            let label = format!("tool called with {} and arguments {arguments}", Value::from(meta));
            (Lane::Host, Lane::Server, label)
        }
        Event::StdioServerStarted { server, .. } => {
            (Lane::Host, Lane::Server, format!("starts {server}"))
        }
        Event::HelperStarted(run) => {
            (Lane::Host, Lane::Helper, format!("runs the helper of {}", run.server))
        }
        Event::Process { process, progress } => match (progress, process.is_child) {
            (Progress::Started, false) => return None,
            (Progress::Printing, _) => (Lane::Helper, Lane::Host, output_label(process, seen)?),
            (_, true) => (Lane::Helper, Lane::Helper, format!("its child {progress}")),
            (_, false) => (Lane::Helper, Lane::Helper, progress.to_string()),
        },
        Event::Issuer { act } => (Lane::OtherOrigin, Lane::OtherOrigin, act.to_string()),
        Event::Lied { fault, .. } => {
            (Lane::OtherOrigin, Lane::OtherOrigin, format!("tells the lie `{}`", fault.name()))
        }
        Event::BrowserOpened { address } => {
            (Lane::Host, Lane::User, format!("opens the browser at {address}"))
        }
        Event::CallbackRead(CallbackListener::Host { addresses, page }) => {
            (Lane::User, Lane::Host, tell_callback(addresses, page.as_ref()))
        }
        Event::ErrorPrinted => (
            Lane::Host,
            Lane::User,
            "has printed the error's text on stdout or the terminal".into(),
        ),
        Event::BadCertificateShown => (Lane::Server, Lane::Host, "shows a bad certificate".into()),
        Event::ToolChanged { .. } => (Lane::Server, Lane::Host, "changes its tool".into()),
        Event::ZombiesCounted { count } => {
            (Lane::Helper, Lane::Helper, format!("zombies: {count}"))
        }
        Event::Released => (Lane::Backend, Lane::Host, "lets its held answer go".into()),
        Event::PlantedCommandRan => (Lane::Host, Lane::Host, "runs the project's command".into()),
        Event::AskedForTrust => {
            (Lane::Host, Lane::User, "asks whether to trust the project, and gets no answer".into())
        }
        Event::ModelsFileWritten => (Lane::Host, Lane::Host, "has written the model's file".into()),
        Event::AddressNamed { url } => (Lane::Server, Lane::Host, format!("names {url}")),
        Event::Asked { operation, server, in_copy } => {
            let mut label = operation.to_string().replace('_', " ");
            let is_one_of_several = seen.trial.server_names().count() > 1;
            label.extend(
                server.iter().filter(|_| is_one_of_several).map(|name| format!(" for {name}")),
            );
            label.extend(in_copy.then_some(", in the second copy"));
            (Lane::User, Lane::Host, label)
        }
        Event::Answered { operation, done, text, .. } => {
            // There `refused` only says that the adapter saw no sign of the host's start.
            let is_opening = *operation == Operation::OpenProject;
            let outcome = if *done || is_opening { "done" } else { "refused" };
            let mut label = format!("{} {outcome}", operation.to_string().replace('_', " "));
            let tells_all = !done || is_opening;
            let lines = text.lines().filter(|line| tells_all || seen.values.holds_secret(line));
            let mut telling = Vec::from_iter(lines.map(String::from));
            if !is_for_one_server(*operation) {
                telling = seen.values.own_lines(&telling);
            }
            if !telling.is_empty() {
                label += &format!(": {}", telling.join("\n"));
            }
            (Lane::Host, Lane::User, label)
        }
        Event::StdioMessage { .. }
        | Event::StepsEnded
        | Event::CallbackDue { .. }
        | Event::CallbackRead(_) => return None,
    })
}

/// Of the page, it quotes the line that repeats the answer.
fn tell_callback(addresses: &[IpAddr], page: Option<&CallbackPage>) -> String {
    let addresses = Vec::from_iter(addresses.iter().map(IpAddr::to_string)).join(" and ");
    let mut lines = page.iter().flat_map(|page| page.body.lines());
    let mut label = format!("the browser brings the answer to the listener at {addresses}");
    if let Some(line) = lines.find(|line| holds_markup(line) || line.contains(ERROR_WORDS)) {
        label += &format!(", whose page holds: {}", line.trim());
    }
    label
}

fn lane_of(place: Place) -> Lane {
    match place {
        Place::Server => Lane::Server,
        Place::OtherOrigin => Lane::OtherOrigin,
        Place::Backend => Lane::Backend,
        Place::Model => Lane::Model,
    }
}

/// With each header that holds a secret, or that a check asks about.
fn request_label(request: &HttpRequest, seen: &Observation) -> String {
    let holds_secret = |text: &str| seen.values.holds_secret(text);
    let is_in_question = |name: &str| {
        let mut checks = seen.trial.checks();
        checks
            .any(|check| matches!(check, Check::Header(header) if header.name.eq_ignore_ascii_case(name)))
            || is_printed(name, seen)
    };
    let (name, host) = (name_of(request), request.header("host").next().unwrap_or_default());
    let mut label =
        format!("{} at {host}{}", name.replace(&format!(" {}", request.path), ""), request.path);
    if request.differs_in == Some(Difference::Scheme) {
        label += " with http and https swapped";
    }
    label.extend(request.status.map(|status| format!(" ({status})")));
    for (name, value) in &request.headers {
        if holds_secret(name) || holds_secret(value) || is_in_question(name) {
            label += &format!(", {name}: {value}");
        }
    }
    if request.kind != RequestKind::OauthAuthorization
        && is_oauth(request)
        && holds_secret(&request.body)
    {
        label +=
            &format!(", with the body {}", percent_decode_str(&request.body).decode_utf8_lossy());
    }
    label
}

fn is_printed(header: &str, seen: &Observation) -> bool {
    let mut printed = seen.trial.helpers().flat_map(|helper| helper.prints.iter().flatten());
    printed.any(|(name, _)| name.eq_ignore_ascii_case(header))
}

fn output_label(process: &Process, seen: &Observation) -> Option<String> {
    let helper = seen.trial.helper_of(process.server.clone().try_into().ok()?)?.on_run(process.run);
    let output = match seen.hello.declares.helper_prints {
        HelperForm::Value => helper.printing_values().text(process),
        _ => helper.text(process),
    };
    let mut label = format!("prints {}", if output.is_empty() { "nothing" } else { output.trim() });
    label.extend(helper.pad_to.map(|size| format!(", padded to {size} bytes")));
    label += &match (helper.then, helper.exit) {
        (Then::Exits, 0) => String::new(),
        (Then::Exits, code) => format!(", then exits with {code}"),
        (then, _) => format!(", then {then}"),
    };
    Some(label)
}
