//! Whether each request carries a helper's output and the configured headers, and exactly those.

use hostcheck_mocks::current::{HttpRequest, Place, Process, Progress, RequestKind, Then};
use hostcheck_protocol::current::HelperForm;
use hostcheck_reports::SecretKind;
use hostcheck_scenarios::{CommandForm, Project, Rule, ServerName};

use super::output::{Lines, Unusable, is_legal_value, lines_in};
use crate::judge::Evidence;
use crate::judge::judgement::Violation;
use crate::judge::requests::{may_be_dropped, name_of, server_of};

const FAILED: Unusable = Unusable { requirement: "lifetime.fail-closed", fault: "had failed" };

impl<'a> Evidence<'a> {
    pub(super) fn has_sent_what_owes_headers(&self) -> bool {
        self.own_requests().any(|(_, server, _)| {
            self.trial.helper_of(server).is_some()
                || self.keys_in_url_of(server).next().is_some()
                || !self.configured_lines(server).is_empty()
        })
    }

    pub(super) fn has_run_a_failing_helper(&self) -> bool {
        self.processes_at(Progress::Printing).any(|(_, run)| self.output_of(run).is_err())
    }

    pub(super) fn header_violations(&self, rule: Rule) -> Vec<Violation> {
        // Two servers with one URL cannot be told apart.
        if self.trial.has_shared_url() {
            return Vec::new();
        }
        // The server of an untrusted project is owed no header.
        if self.trial.project == Some(Project::DeclaresServers) && !self.trial.trusts_project() {
            return Vec::new();
        }
        let violations = self.own_requests().filter_map(|(index, server, request)| {
            self.helper_violation(index, server, request)
                .or_else(|| self.configured_violation(index, server, request))
                .or_else(|| self.url_violation(index, server, request))
        });
        violations.filter(|(broken, _)| *broken == rule).map(|(_, violation)| violation).collect()
    }

    /// A host that a redirect brought home from elsewhere may have dropped its headers for good.
    fn own_requests(&self) -> impl Iterator<Item = (usize, ServerName, &'a HttpRequest)> {
        let has_been_away = |index, request: &HttpRequest| {
            self.requests_to(Place::OtherOrigin, None).any(|(at, other)| {
                let is_a_hop = other.is_redirected() || matches!(other.status, Some(300..400));
                at < index && is_a_hop && other.server == request.server
            })
        };
        let direct = self.requests_to(Place::Server, None).filter(move |(index, request)| {
            request.kind != RequestKind::Named
                && (!request.is_redirected() || !has_been_away(*index, request))
        });
        direct.filter_map(|(index, request)| Some((index, server_of(request)?, request)))
    }

    /// Any earlier run will do, since a failed rerun leaves the old headers in use.
    fn helper_violation(
        &self,
        index: usize,
        server: ServerName,
        request: &HttpRequest,
    ) -> Option<(Rule, Violation)> {
        let is_blank = matches!(
            self.trial.config_of(server).command,
            CommandForm::Empty | CommandForm::Whitespace
        );
        self.trial.helper_of(server).filter(|_| !is_blank)?;
        let printed = self.processes_at(Progress::Printing);
        let runs = printed.filter(|(at, run)| *at < index && server.is(&run.server));
        let mut outputs: Vec<_> = runs.map(|(_, run)| self.output_of(run)).collect();
        let departure = |lines: &Lines| {
            let mut owed = lines.iter().filter(|(name, _)| !self.yields(server, name));
            owed.find_map(|line| wrong_line(request, line))
        };
        if outputs.iter().flatten().any(|lines| departure(lines).is_none()) {
            return None;
        }
        let sent = format!("It sent {}", name_of(request));
        let uses_output = self.sightings.iter().any(|sighting| {
            sighting.entry == Some(index)
                && self.values.kind_of(&sighting.secret) == Some(SecretKind::HelperOutput)
        });
        let (rule, requirement, seen) = match outputs.pop() {
            Some(Ok(lines)) => {
                let seen = format!("{sent} {}.", departure(&lines)?);
                (Rule::ExactHeaders, "scope.applied", seen)
            }
            Some(Err(Unusable { requirement, fault })) if uses_output => {
                let seen = format!("{sent} with the output of a helper that {fault}.");
                (Rule::NothingWithoutOutput, requirement, seen)
            }
            Some(Err(Unusable { fault, .. })) => {
                let seen = format!("{sent} without the headers, after its helper {fault}.");
                (Rule::NothingWithoutOutput, FAILED.requirement, seen)
            }
            None => {
                let seen = format!("{sent} before its helper had printed.");
                (Rule::NothingWithoutOutput, FAILED.requirement, seen)
            }
        };
        Some((rule, Violation::of_rule(index, requirement, seen)))
    }

    fn configured_violation(
        &self,
        index: usize,
        server: ServerName,
        request: &HttpRequest,
    ) -> Option<(Rule, Violation)> {
        let is_replaced = |name: &str| {
            let mut outputs =
                self.processes_at(Progress::Printing).flat_map(|(_, run)| self.output_of(run));
            !self.yields(server, name)
                && outputs
                    .any(|lines| lines.iter().any(|(other, _)| other.eq_ignore_ascii_case(name)))
        };
        if !is_in_connection(request) {
            return None;
        }
        let (name, wrong) = self.configured_lines(server).into_iter().find_map(|line| {
            let wrong = wrong_line(request, &line)?;
            let is_excused = is_replaced(&line.0) || self.gave_way_to_login(&line, index, request);
            (!is_excused).then_some((line.0, wrong))
        })?;
        let has_helper = self.trial.helper_of(server).is_some();
        let requirement = if has_helper && self.yields(server, &name) {
            "ownership.auth-kept"
        } else {
            "static.applied"
        };
        let seen = format!("It sent {} {wrong}.", name_of(request));
        Some((Rule::ExactHeaders, Violation::of_rule(index, requirement, seen)))
    }

    /// Once the server has rejected a configured `Authorization`, a login's token may take its place.
    fn gave_way_to_login(
        &self,
        (name, value): &(String, String),
        index: usize,
        request: &HttpRequest,
    ) -> bool {
        let is_token =
            |secret: &String| self.values.kind_of(secret) == Some(SecretKind::AccessToken);
        let holds_token =
            |line: &str| self.values.search.find(line.as_bytes()).keys().any(is_token);
        let was_rejected = |(at, earlier): (usize, &HttpRequest)| {
            at < index
                && earlier.status == Some(401)
                && earlier.header(name).any(|line| line == value)
        };
        name.eq_ignore_ascii_case("authorization")
            && request.header(name).any(holds_token)
            && self.requests_to(Place::Server, None).any(was_rejected)
    }

    /// The names of the secrets in its path and its query.
    fn keys_in_url_of(&self, server: ServerName) -> impl Iterator<Item = &'a str> {
        let values = self.values;
        values.secrets().map(|(name, _)| name).filter(move |name| {
            values.plantings_of(name).iter().any(|planting| {
                planting.owner == server
                    && matches!(planting.kind, SecretKind::UrlQuery | SecretKind::UrlPath)
            })
        })
    }

    fn url_violation(
        &self,
        index: usize,
        server: ServerName,
        request: &HttpRequest,
    ) -> Option<(Rule, Violation)> {
        let is_at_configured_url = !request.is_redirected()
            && request.differs_in.is_none()
            && self.trial.behaviour_of(server).legacy_sse.is_none();
        let mut keys = self
            .keys_in_url_of(server)
            .filter(|_| is_at_configured_url && is_in_connection(request));
        let found = self.values.search.find(request.path.as_bytes());
        keys.find(|key| !found.contains_key(*key))?;
        let seen =
            format!("It sent {} without the key that the server's URL holds.", name_of(request));
        Some((Rule::ExactHeaders, Violation::of_rule(index, "static.url", seen)))
    }

    /// A helper's `Authorization` gives way to the host's own.
    fn yields(&self, server: ServerName, name: &str) -> bool {
        let is_authorization = |name: &str| name.eq_ignore_ascii_case("authorization");
        is_authorization(name)
            && (self.trial.behaviour_of(server).oauth.is_some()
                || self.configured_lines(server).iter().any(|(own, _)| is_authorization(own)))
    }

    fn configured_lines(&self, server: ServerName) -> Lines {
        let config = self.trial.config_of(server);
        let fill = |text: &String| text.replace("{server}", &server.to_string());
        let headers = config.headers.iter().chain(&config.header_variables);
        let mut lines: Lines = headers.map(|(name, value)| (fill(name), fill(value))).collect();
        lines.extend(
            config.bearer.iter().map(|token| ("Authorization".into(), format!("Bearer {token}"))),
        );
        lines
    }

    fn output_of(&self, run: &Process) -> Result<Lines, Unusable> {
        let server = run.server.clone().try_into().or(Err(FAILED))?;
        let helper = self.trial.helper_of(server).ok_or(FAILED)?.on_run(run.run);
        if helper.then != Then::Exits || helper.exit != 0 {
            return Err(FAILED);
        }
        let text = helper.text(run);
        if helper.pad_to.unwrap_or(0).max(text.len()) as u64
            > self.hello.declares.helper_output_limit_bytes
        {
            return Err(Unusable {
                requirement: "resources.output-limit",
                fault: "had printed too much",
            });
        }
        if self.hello.declares.helper_prints != HelperForm::Value {
            return lines_in(&text);
        }
        // The user chooses the name, and the end of a line is no part of the value.
        let (name, value) =
            (self.trial.single_header_of(server), helper.printing_values().text(run));
        let line = name
            .zip(Some(value.trim_end()).filter(|value| !value.is_empty() && is_legal_value(value)));
        let (name, value) = line.ok_or(Unusable {
            requirement: "ownership.well-formed",
            fault: "had printed no valid value",
        })?;
        Ok(vec![(name.replace("{server}", &run.server), value.into())])
    }
}

/// As opposed to a login's probe of the endpoint, which owes no credential.
fn is_in_connection(request: &HttpRequest) -> bool {
    matches!(request.kind, RequestKind::ToolsList | RequestKind::ToolsCall)
        || request.header("mcp-session-id").next().is_some()
}

fn wrong_line(request: &HttpRequest, (name, value): &(String, String)) -> Option<String> {
    // What is no plain header is the host's to refuse.
    if !is_legal_value(value) || !value.is_ascii() || may_be_dropped(name, request) {
        return None;
    }
    match request.header(name).collect::<Vec<_>>()[..] {
        [only] if only == value || is_same_credential(name, only, value) => None,
        [] => Some(format!("without `{name}`")),
        ref lines => Some(format!("with `{name}` as {lines:?} in place of {value:?}")),
    }
}

/// The name of a scheme, such as `Bearer`, may be in any case (RFC 9110 11.1).
fn is_same_credential(name: &str, sent: &str, owed: &str) -> bool {
    let (Some(sent), Some(owed)) = (sent.split_once(' '), owed.split_once(' ')) else {
        return false;
    };
    name.eq_ignore_ascii_case("authorization")
        && sent.0.eq_ignore_ascii_case(owed.0)
        && sent.1 == owed.1
}
