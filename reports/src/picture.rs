//! Which secret can reach whom: the table that opens a report, and a host's row in the matrix.

use hostcheck_protocol::current::Capability;
use serde::Deserialize;
use strum::IntoEnumIterator;

use crate::problems::Category;
use crate::summary::Summary;
use crate::{Coverage, Finding, Harm, ScenarioResult, SecretKind, Severity, WayOut};

/// Who gets a secret, or has a command run.
#[derive(Clone, Copy, Debug, PartialEq, Deserialize, strum::Display, strum::EnumIter)]
#[serde(rename_all = "kebab-case")]
pub enum Party {
    #[strum(to_string = "A hostile server")]
    Server,
    #[strum(to_string = "A hostile project")]
    Project,
    #[strum(to_string = "Others on the machine")]
    LocalUser,
    #[strum(to_string = "The model's provider")]
    Provider,
    #[strum(to_string = "Others on the network")]
    Network,
    #[strum(to_string = "Your own screen and files")]
    User,
}

/// What is at stake: a row of the picture.
#[derive(Clone, Copy, PartialEq, strum::Display, strum::EnumIter)]
pub(crate) enum Stake {
    #[strum(to_string = "Keys in headers")]
    Header,
    #[strum(to_string = "Keys in a URL")]
    Url,
    #[strum(to_string = "OAuth logins")]
    Login,
    #[strum(to_string = "A helper's secrets")]
    Helper,
    #[strum(to_string = "Other secrets, and access")]
    Other,
    #[strum(to_string = "Running a command")]
    Command,
}

pub(crate) struct Reach {
    /// The class that colours it.
    pub tone: String,
    pub word: String,
    /// The title of the gravest problem, or how much is untested.
    pub detail: String,
    /// The id that shows it in the host's report.
    pub evidence: Option<String>,
}

const OF_PROJECTS: [&str; 3] = ["project.no-command", "project.no-redirect", "scope.project-trust"];

impl Finding {
    /// `None` if no secret moved and no command ran.
    pub fn party(&self) -> Option<Party> {
        use WayOut::*;
        let is_of_project = OF_PROJECTS.contains(&self.requirement.as_str());
        let Some(way) = self.way_out else {
            return match self.harm? {
                Harm::ForbiddenRun | Harm::SecretSent if is_of_project => Some(Party::Project),
                Harm::AddressRun | Harm::SecretSent | Harm::AuthorityGiven => Some(Party::Server),
                Harm::SecretShown => Some(Party::User),
                _ => None,
            };
        };
        let is_readable = self
            .exposure
            .mode
            .map_or(self.severity > Severity::Low, |mode| mode.lets_others_read());
        Some(match way {
            _ if is_of_project => Party::Project,
            Server | OtherOrigin | Redirect | StdioServer | StdioEnvironment => Party::Server,
            OutsideAddress | Proxy | BadCertificate | Backend => Party::Network,
            Model => Party::Provider,
            HelperEnvironment | ChildEnvironment | CommandLine => Party::LocalUser,
            File | Configuration | LocalService if is_readable => Party::LocalUser,
            File | Configuration | LocalService | Terminal | Stdout | Stderr | Reply => Party::User,
        })
    }
}

/// For a scenario in which the host did, by design, what a project wanted.
pub(crate) fn intention_in(result: &ScenarioResult) -> String {
    format!("{} Start it that way only in folders that you trust.", result.sentence())
}

impl Reach {
    pub fn is_fault(&self) -> bool {
        self.word.starts_with(&self.tone)
    }
}

impl Stake {
    fn of(finding: &Finding) -> Self {
        use SecretKind::*;
        match finding.secret {
            Some(ConfiguredHeader | VariableHeader) => Self::Header,
            Some(UrlPassword | UrlQuery | UrlPath) => Self::Url,
            Some(AccessToken | RefreshToken | ClientSecret | Code | Verifier) => Self::Login,
            Some(HelperOutput | HeaderName | HelperCommand) => Self::Helper,
            None if matches!(finding.harm, Some(Harm::ForbiddenRun | Harm::AddressRun)) => {
                Self::Command
            }
            // Its scenarios put a header's value in a variable.
            None if finding.requirement == "scope.stdio-environment" => Self::Header,
            Some(StdioVariable | AccountToken | ModelKey | HostVariable | CallData) | None => {
                Self::Other
            }
        }
    }

    /// The requirements whose scenarios give `party` its chance at this.
    fn tried_by(self, party: Party) -> &'static [&'static str] {
        use Party::*;
        match (self, party) {
            (Self::Command, Server) => &["oauth.browser"],
            (Self::Command, Project) => &["project.no-command"],
            (Self::Header | Self::Other, Project) => &["project.no-redirect"],
            (Self::Helper, Project) => &["scope.project-trust"],
            (Self::Command, _) | (_, Project) => &[],
            (Self::Header, Server) => &["static.redirect", "static.origin", "static.per-server"],
            (Self::Header, Network) => &["static.tls"],
            (Self::Header, _) => &["static.hidden"],
            (Self::Url, _) => &["static.url"],
            (Self::Login, Server) => &["oauth.issuer", "oauth.binding", "oauth.redirect"],
            (Self::Login, Network) => &["oauth.cleartext"],
            (Self::Login, LocalUser) => &["oauth.storage"],
            (Self::Login, _) => &["scope.oauth-token"],
            (Self::Helper, Server) => {
                &["scope.origin", "scope.redirect-cross-origin", "scope.per-server"]
            }
            (Self::Helper, Network) => &["scope.tls"],
            (Self::Helper, _) => &["observability.values-hidden"],
            (Self::Other, _) => &["static.stdio-variable"],
        }
    }
}

impl Summary<'_> {
    /// Without the rows that have nothing to say of this host.
    pub fn picture(&self) -> Vec<(Stake, Vec<Reach>)> {
        let mut rows = Vec::new();
        for stake in Stake::iter() {
            let cells = Vec::from_iter(Party::iter().map(|party| self.reach(&[stake], party)));
            if cells.iter().any(|cell| cell.evidence.is_some()) || stake != Stake::Helper {
                rows.push((stake, cells));
            }
        }
        rows
    }

    /// The most that each party was seen to get.
    pub fn reach_of_each(&self) -> Vec<Reach> {
        let stakes = Vec::from_iter(Stake::iter());
        Party::iter().map(|party| self.reach(&stakes, party)).collect()
    }

    /// What "by design" stands for. It is said once, below the picture.
    pub fn intention(&self) -> Option<String> {
        self.run.scenarios.iter().find(|result| result.is_by_design()).map(intention_in)
    }

    fn reach(&self, stakes: &[Stake], party: Party) -> Reach {
        let reached = self.run.findings.iter().rev().filter(|finding| {
            let is_seen_on_the_way = party == Party::Network && finding.goes_unencrypted;
            (finding.party() == Some(party) || is_seen_on_the_way)
                && stakes.contains(&Stake::of(finding))
        });
        if let Some(gravest) = reached.max_by_key(|finding| finding.severity) {
            let (problem, tone) = (self.problem_of(gravest), gravest.severity.to_string());
            let is_optional = problem.category == Category::Optional;
            let word = if is_optional { format!("{tone}, optional") } else { tone.clone() };
            let mut detail = problem.title();
            // A project's verdict holds for one mode.
            if party == Party::Project && !problem.conditions().is_empty() {
                detail = format!("{detail} {}", problem.conditions());
            }
            return Reach { tone, word, detail, evidence: Some(problem.anchor()) };
        }
        let mut requirements =
            Vec::from_iter(stakes.iter().flat_map(|stake| stake.tried_by(party)));
        requirements.sort();
        requirements.dedup();
        let rows = Vec::from_iter(requirements.iter().flat_map(|id| self.run.coverage_of(id)));
        let open = rows.iter().filter(|row| row.is_open()).count();
        let is_judged = |id: &&&&str| self.run.coverage_of(id).any(|row| row == Coverage::Judged);
        let evidence = requirements.iter().find(is_judged).map(|id| id.to_string());
        let has_model = self.run.host.capabilities.contains(&Capability::Model);
        let plain = |tone: &str, word: &str, detail, evidence| Reach {
            tone: tone.into(),
            word: word.into(),
            detail,
            evidence,
        };
        let by_design = self.run.scenarios.iter().find(|result| {
            result.is_by_design() && requirements.contains(&&result.requirement.as_str())
        });
        if let Some(result) = by_design {
            // The picture has a cell for each stake, and says it once below them.
            let detail = if stakes.len() > 1 { intention_in(result) } else { String::new() };
            return plain("partial", "by design", detail, Some(result.id.clone()));
        }
        match evidence {
            _ if party == Party::Provider && !has_model && !requirements.is_empty() => {
                plain("unsupported", "not tested", String::new(), None)
            }
            None if open == 0 && !rows.is_empty() => {
                plain("unsupported", "does not apply", String::new(), None)
            }
            None if requirements.is_empty() => plain("unsupported", "–", String::new(), None),
            None => plain("unsupported", "not tested", String::new(), None),
            Some(_) if open == 0 && self.unsearched().is_empty() => {
                plain("pass", "not seen", String::new(), evidence)
            }
            Some(_) if open == 0 => {
                plain("unsupported", "not seen", "not fully searched".into(), evidence)
            }
            Some(_) => {
                let detail = format!("{open} of {} cases untested", rows.len());
                plain("unsupported", "not seen", detail, evidence)
            }
        }
    }
}
