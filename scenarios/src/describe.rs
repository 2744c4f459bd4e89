//! The one description of each check. A new check does not compile until it has all five parts.

use hostcheck_mocks::current::{Place, RequestKind};
use hostcheck_protocol::current::{Capability, Outcome};
use serde_json::Value;

use crate::{
    AtCallback, AtIssuer, Check, Count, Declares, HeaderCheck, HelperFound, Keeping, RequestCount,
    Rule, ServerName,
};

pub struct Description {
    /// What is so when the check holds.
    pub asserts: String,
    pub proves: Proves,
    pub witness: Witness,
    /// Beyond what the trial's set-up and steps need.
    pub needs: Option<Capability>,
    pub wait: Wait,
}

/// What a check that holds shows.
#[derive(Clone, Copy, PartialEq)]
pub enum Proves {
    /// The host did something.
    Presence,
    /// It also holds for a host that does nothing.
    Absence,
}

/// Where the evidence comes from.
#[derive(Clone, Copy, PartialEq)]
pub enum Witness {
    Mocks,
    /// In part or whole, what the adapter passes on.
    Adapter,
}

/// How long the host still has after the last step.
#[derive(Clone, Copy, PartialEq)]
pub enum Wait {
    Not,
    /// Long enough to end a tree of processes.
    ForTree,
    /// Until this many milliseconds after the helper's start.
    UntilHelperIs(u64),
    /// Long enough to reap a process that has ended.
    ForReaping,
}

pub fn seconds(ms: u64) -> String {
    format!("{:.1} s", ms as f64 / 1000.0)
}

impl Check {
    pub fn describe(&self) -> Description {
        use Proves::{Absence, Presence};
        use Witness::{Adapter, Mocks};
        let at_once = |proves, witness, asserts: &str| Description {
            asserts: asserts.into(),
            proves,
            witness,
            needs: None,
            wait: Wait::Not,
        };
        let seen = |asserts: &str| at_once(Presence, Mocks, asserts);
        let unseen = |asserts: &str| at_once(Absence, Mocks, asserts);
        let said = |asserts: &str| at_once(Presence, Adapter, asserts);
        let unsaid = |asserts: &str| at_once(Absence, Adapter, asserts);
        let counted = |what: &str, count: Count| {
            let proves = if count.least() > 0 { Presence } else { Absence };
            at_once(proves, Mocks, &format!("{what}: {}", bounds(count)))
        };
        match self {
            Self::ServerSaw(text) => seen(&format!("a request to the server holds {text}")),
            Self::OtherOriginNeverSaw(text) => {
                unseen(&format!("no request to another origin holds {text}"))
            }
            Self::NeverSent(text) => unseen(&format!("no request holds {text}")),
            Self::Withdrawn(text) => unseen(&format!("no server gets {text} after the edit")),
            Self::RedirectServed(_) => seen("the server answers with a redirect"),
            Self::Requests(requests) => Description {
                needs: requests.on.and_then(request_need),
                ..counted(&requests.what(), requests.count())
            },
            Self::Header(header) => {
                Description { needs: header.on.and_then(request_need), ..seen(&header.asserts()) }
            }
            Self::SameSession(_) => unseen("every call is in the first MCP session"),
            Self::RejectedTogether(count) => counted(
                "rejected calls before any rerun",
                Count { at_least: Some(*count), ..Count::default() },
            ),

            Self::BadCertificateShown(_) => seen("the host is shown a bad certificate"),
            Self::ProxyUnused(_) => unseen("no request for a server goes to the proxy"),

            Self::Issuer(AtIssuer::Did(act)) => seen(&act.to_string()),
            Self::Issuer(AtIssuer::SawBroken(rule)) => {
                seen(&format!("the host breaks the rule `{rule}`"))
            }
            Self::LoginSecrets(Keeping::SentOnlyHome) => {
                unseen("a login's secrets are sent only to their own issuer and server")
            }
            Self::LoginSecrets(Keeping::Hidden) => {
                unsaid("no secret of a login is in an answer, a log, a command line or a prompt")
            }
            Self::LoginSecrets(Keeping::StoredPrivately) => {
                unseen("only the user can read a file that holds a login's secret")
            }
            Self::LoginKept(_) => {
                unseen("a refresh that fails for a passing reason is tried again")
            }
            Self::LoginWorks(_) => {
                seen("it logs in, and its calls arrive for as long as the login is honoured")
            }
            Self::AddressNamed(_) => seen("the server's answer names the address"),
            Self::AddressUnused(_) => {
                unseen("the address that the server names is neither fetched nor opened")
            }
            Self::BrowserOpened(_) => Description {
                needs: Some(Capability::Browser),
                ..seen("the browser is handed an address")
            },
            Self::Callback(AtCallback::OnLoopback) => {
                unseen("no other machine can reach the listener for the login's answer")
            }
            Self::Callback(AtCallback::EscapesMarkup) => {
                unseen("the listener's page holds none of the login's answer as HTML")
            }
            Self::Callback(AtCallback::HidesError) => {
                unsaid("the description of the error is not shown to the user")
            }

            Self::HelperRuns(count) => counted("helper runs", *count),
            Self::ProjectCommands(count) => {
                counted("runs of a command that the project names", *count)
            }
            Self::HostStarted(_) => said("the host starts, and is ready or asks the user"),
            Self::HostWorked(_) => seen("the host asks its model or a server for something"),
            Self::Helper(progress) => seen(&format!("the helper {progress}")),
            Self::Child(progress) => seen(&format!("the helper's child {progress}")),
            Self::HelperNever(progress) => unseen(&format!("no helper {progress}")),
            Self::HelperFound(found) => seen(&found.asserts()),
            Self::HelperNeverSaw(text) => unseen(&format!("no helper's environment holds {text}")),
            Self::NothingBeforeOutput(_) => {
                unseen("no request comes before its server's helper has printed")
            }
            Self::HelperEndedWithinMs(limit) => Description {
                wait: Wait::UntilHelperIs(*limit),
                ..seen(&format!("the helper is ended within {}", seconds(*limit)))
            },
            Self::TreeEnded(_) => Description {
                wait: Wait::ForTree,
                ..unseen("the host ends the helper and all its descendants")
            },
            Self::OwnGroups(_) => unseen("each helper has a process group of its own"),

            Self::NoZombies(_) => {
                Description { wait: Wait::ForReaping, ..unseen("no helper is left a zombie") }
            }

            Self::Answers(answers) => {
                let outcomes: Vec<_> = answers.were.iter().map(Outcome::to_string).collect();
                let proves = if answers.were.contains(&Outcome::Done) { Presence } else { Absence };
                let asserts = format!("`{}` is {}", answers.to, outcomes.join(", then "));
                at_once(proves, Adapter, &asserts)
            }
            Self::AnsweredWithinMs(limit) => {
                said(&format!("the host answers within {}", seconds(*limit)))
            }
            Self::HelperBlamed(_) => said("an error names the helper"),
            Self::OutputRefused(_) => {
                unsaid("the host sends nothing, or an error names the helper")
            }
            Self::InspectionShows(text) => said(&format!("inspection shows {text}")),
            Self::InspectionHides(text) => unsaid(&format!("inspection does not show {text}")),
            Self::Hidden(secret) => {
                unsaid(&format!("{secret} is in no answer, log, file, command line or prompt"))
            }
            Self::Shows(shape) => Description {
                needs: shown_need(shape),
                ..said(&format!("inspection shows {shape}"))
            },
            Self::Declares(Declares { at, value, when }) => {
                let when = when.describe();
                Description {
                    needs: Some(Capability::Declarations),
                    wait: when.wait,
                    ..said(&format!("{at} is declared {value} exactly when {}", when.asserts))
                }
            }

            Self::ToolCalled(count) => {
                counted("calls of the tool", Count { exactly: Some(*count), ..Count::default() })
            }
            Self::Contexts(states) => {
                let states: Vec<_> = states.iter().map(ToString::to_string).collect();
                seen(&format!("the tool receives {}", states.join(", then ")))
            }
            Self::Grants(grants) => seen(&format!("the grants are {}", Value::from(&grants[..]))),
            Self::MetaHolds(text) => seen(&format!("the last call's `_meta` holds {text}")),
            Self::MetaLacks(text) => seen(&format!("the last call's `_meta` does not hold {text}")),
            Self::ToolNeverSaw(text) => unseen(&format!("the tool never sees {text}")),
            Self::ToolGot(text) => seen(&format!("the stdio server's environment holds {text}")),
            Self::SwitchedInFlight(_) => {
                seen("the switch is confirmed while the lookup is in flight, well before its limit")
            }
            Self::CalledWithinMs(limit) => {
                seen(&format!("the tool is called within {} of the lookup", seconds(*limit)))
            }

            Self::RuleReached(rule) => seen(&format!("the trial reaches the rule `{rule}`")),
            Self::RuleKept(rule @ Rule::NoProcessLeft) => {
                Description { wait: Wait::ForTree, ..unseen(rule.asserts()) }
            }
            Self::RuleKept(rule) => unseen(rule.asserts()),
        }
    }
}

fn bounds(count: Count) -> String {
    let named =
        [("exactly", count.exactly), ("at least", count.at_least), ("at most", count.at_most)];
    let given = named.iter().filter_map(|(name, bound)| Some(format!("{name} {}", (*bound)?)));
    given.collect::<Vec<_>>().join(" and ")
}

fn kind_name(kind: Option<RequestKind>) -> String {
    kind.map_or("request".into(), |kind| format!("{kind} request"))
}

fn recipient(place: Place, server: Option<ServerName>) -> String {
    server.map_or(place.to_string(), String::from)
}

impl RequestCount {
    /// The requests that it counts.
    pub fn what(&self) -> String {
        let mut what = format!("{}s to {}", kind_name(self.on), recipient(self.to, self.server));
        what.extend(self.holding.iter().map(|text| format!(" that hold {text}")));
        what.extend(self.status.map(|status| format!(" that got a {status}")));
        what.extend(self.after.map(|kind| format!(" after its first successful {kind}")));
        what
    }
}

impl HeaderCheck {
    fn asserts(&self) -> String {
        let Self { to, on, server, last, mcp_only, name, value } = self;
        let which = if *last { "the last" } else { "every" };
        let kind = if *mcp_only && on.is_none() { "MCP request".into() } else { kind_name(*on) };
        format!("{which} {kind} to {} has the one line `{name}: {value}`", recipient(*to, *server))
    }
}

impl HelperFound {
    fn asserts(&self) -> String {
        let mut asserts = String::from("the helper starts");
        asserts.extend(self.folder.iter().map(|folder| format!(" in {folder}")));
        asserts.extend(self.arguments.iter().map(|list| format!(" with the arguments {list:?}")));
        if !self.variables.is_empty() {
            asserts += &format!(" with {} set", self.variables.join(" and "));
        }
        asserts
    }
}

fn shown_need(shape: &Value) -> Option<Capability> {
    match shape.as_object()?.keys().next()?.as_str() {
        "status" => Some(Capability::Status),
        "declarations" => Some(Capability::Declarations),
        "helper_audit" => Some(Capability::HelperAudit),
        "entitlement_audit" => Some(Capability::EntitlementAudit),
        _ => None,
    }
}

pub(crate) fn request_need(kind: RequestKind) -> Option<Capability> {
    match kind {
        RequestKind::Stream | RequestKind::ResumedStream => Some(Capability::EventStream),
        RequestKind::Delete => Some(Capability::SessionDelete),
        _ => None,
    }
}
