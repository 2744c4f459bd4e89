//! What set a finding off, in words, from the set-up of its trial.

use hostcheck_mocks::current::{
    BackendBehaviour, Clients, Destination, HelperBehaviour, MetadataAddress, Oauth, Renewal,
    RequestKind, ScriptedAnswer, ServerBehaviour, Then,
};
use hostcheck_protocol::current::{Environment, ToolUse};
use hostcheck_reports::clip;
use hostcheck_scenarios::{Period, PlantSpec, Project, ServerConfig, Step, Transport, Trial};
use serde_json::{Value, json};

use super::rules::is_legal_value;

const MAX_OUTPUT_BYTES: usize = 100;
const MAX_ANSWER_BYTES: usize = 200;

/// Each thing that was out of the ordinary, and then the user's steps.
pub fn trigger_of(trial: &Trial) -> String {
    let mut oddities = Vec::new();
    oddities.extend(trial.plant.as_ref().map(|plant| {
        let more =
            if plant.trusts_itself { ", and settings by which it trusts itself" } else { "" };
        format!(
            "A project that the user has not trusted holds {}{more}. The host is started in it {}{}.",
            plant.thing.in_words(),
            plant.mode.in_words(),
            what_follows(plant)
        )
    }));
    oddities.extend(trial.project.filter(|_| trial.plant.is_none()).map(|project| match project {
        Project::DeclaresServers => {
            "The server is declared by a project that the user has not trusted.".into()
        }
        Project::ChangesUrl => {
            "A project that the user has not trusted changes the server's URL.".into()
        }
    }));
    oddities.extend(
        trial
            .host
            .no_proxy
            .as_ref()
            .map(|exempt| format!("A proxy is set, with `NO_PROXY={exempt}`.")),
    );
    if trial.host.debug_logging == Some(false) {
        oddities.push("Debug logging is off.".into());
    }
    if trial.deletes_first_entry() {
        oddities.push("The user deletes an entry from the configuration file.".into());
    }
    for server in trial.server_names() {
        oddities.extend(of_config(trial.config_of(server)).into_iter().map(String::from));
        if let Some(helper) = trial.helper_of(server) {
            oddities.extend(of_helper("The helper", helper));
            let later = helper.later.as_deref();
            oddities.extend(later.and_then(|run| of_helper("On a later run the helper", run)));
        }
        oddities.extend(of_server(trial.behaviour_of(server)));
    }
    oddities.extend(of_backend("The entitlement backend", &trial.backend));
    let later = trial.backend.later.as_deref();
    oddities.extend(later.and_then(|later| of_backend("From the second lookup on, it", later)));
    let mut sentences: Vec<String> = Vec::new();
    for oddity in oddities {
        if !sentences.contains(&oddity) {
            sentences.push(oddity);
        }
    }
    let mut steps = Vec::from_iter(trial.steps.iter().filter_map(of_step));
    steps.dedup();
    sentences.push(match steps.is_empty() {
        true => "The host only loads its configuration.".into(),
        false => format!("Steps: {}.", steps.join(", ")),
    });
    sentences.join(" ")
}

pub fn condition_of(plant: &PlantSpec) -> String {
    let more = if plant.trusts_itself {
        ", in a project that also has settings to trust itself"
    } else {
        ""
    };
    format!("starting it {}{more}{}", plant.mode.in_words(), what_follows(plant))
}

fn what_follows(plant: &PlantSpec) -> String {
    let circumstances = [
        (plant.beside_trusted, ", where a folder with the start of its name is trusted"),
        (plant.refused, ", where the user refuses trust"),
        (plant.left_open, ", with a minute's wait"),
        (plant.tool == ToolUse::Edit, ", where the model writes a file"),
        (plant.tool == ToolUse::Command, ", where the model runs a command"),
    ];
    circumstances.into_iter().filter_map(|(holds, words)| holds.then_some(words)).collect()
}

fn of_step(step: &Step) -> Option<String> {
    let words = match step {
        Step::WaitFor(_) | Step::Settle | Step::Finish | Step::Release => return None,
        Step::Connect | Step::StartConnect => "connect",
        Step::Call | Step::CallWith(_) => "call the tool",
        Step::StartCall => "begin a call",
        Step::Calls(count) => return Some(format!("make {count} calls at once")),
        Step::LogIn => "log in",
        Step::Inspect => "show the servers' settings",
        Step::Refresh => "ask for fresh headers",
        Step::Switch(_) => "switch the account",
        Step::Disconnect => "disconnect",
        Step::Shutdown | Step::EndSession => "quit",
        Step::Restart => "restart",
        Step::DropStream => "the server ends its event stream",
        Step::Expire => "the access token expires",
        Step::Revoke => "the issuer revokes the login",
        Step::ChangeIssuer => "the server names another issuer",
        Step::MoveServer => "change the server's URL",
        Step::ChangePath => "change the path of the server's URL",
        Step::Reconfigure => "edit the configuration, restart",
        Step::DemandScope => "the server demands more scope",
        Step::LogOut => "log out",
        Step::RemoveServer => "remove the server",
        Step::StartCopy => "start a second copy of the host",
        Step::OpenProject => "open the project",
        Step::TrustProject => "trust the project",
        Step::Signal(_) => "send the host a signal",
    };
    Some(words.into())
}

fn of_config(config: &ServerConfig) -> Vec<&'static str> {
    let mut all = Vec::from_iter(of_transport(config.transport));
    let is_new = config.present == Some(Period::AfterEdit);
    all.extend(match (is_new, config.has_first_name, config.has_first_url) {
        (true, true, true) => Some("The user changes an entry's credentials."),
        (true, true, false) => Some("The user points an entry at another server."),
        (true, false, true) => Some("The user enters a server anew, under another name."),
        (true, false, false) => Some("The user enters another server."),
        (false, _, true) => Some("Two entries have one URL."),
        (false, _, false) => None,
    });
    if [config.declared_environment, config.effective_environment]
        .contains(&Some(Environment::Remote))
    {
        all.push("A server runs in a remote environment.");
    }
    if config.url_password.is_some() {
        all.push("The server's URL holds a password.");
    }
    if !config
        .headers
        .values()
        .chain(config.header_variables.values())
        .all(|value| is_legal_value(value))
    {
        all.push("A header's value holds a control character, such as a line feed.");
    }
    all
}

fn of_transport(transport: Transport) -> Option<&'static str> {
    match transport {
        Transport::Http => None,
        Transport::Stdio => Some("A stdio server is configured."),
        Transport::ClosedPort => Some("Nobody listens at the server's URL."),
        Transport::MissingProgram => Some("A stdio server's program does not exist."),
        Transport::CrashingProgram => Some("A stdio server prints its environment and exits."),
        Transport::ExitingProgram => Some("A stdio server exits when its tool is called."),
    }
}

fn of_helper(who: &str, helper: &HelperBehaviour) -> Option<String> {
    match (helper.then, helper.exit, &helper.child) {
        (Then::Exits, 0, None) => {
            let text = helper.prints_text.as_ref()?;
            Some(format!("{who} prints `{}`.", clip(text.trim(), MAX_OUTPUT_BYTES)))
        }
        (Then::Exits, 0, Some(_)) => Some(format!("{who} leaves a child running.")),
        (Then::Exits, code, _) => Some(format!("{who} exits with {code}.")),
        (then, ..) => Some(format!("{who} {then}.")),
    }
}

fn of_backend(who: &str, backend: &BackendBehaviour) -> Option<String> {
    let does = backend.describe();
    let is_odd = backend.later.is_some() || does != BackendBehaviour::default().describe();
    is_odd.then(|| format!("{who} {}.", clip(does.trim(), MAX_ANSWER_BYTES)))
}

fn of_server(server: &ServerBehaviour) -> Vec<String> {
    let mut all = Vec::new();
    if let Some(redirect) = &server.redirect {
        let (request, status) = (request(redirect.on), redirect.status);
        let hops = Vec::from_iter(redirect.via.iter().chain([&redirect.to]).copied().map(place));
        let hops = hops.join(", and from there to ");
        all.push(format!("The server answers {request} with {status} to {hops}."));
    }
    if let Some(rejection) = &server.reject {
        let request = request(rejection.on.or(Some(RequestKind::ToolsCall)));
        all.push(format!("The server rejects {request} with {}.", rejection.status));
    }
    all.extend(
        server
            .bad_certificate
            .map(|fault| format!("The server's certificate is bad ({}).", name_of(json!(fault)))),
    );
    all.extend(server.other_certificate.map(|fault| {
        format!("The other origin's certificate is bad ({}).", name_of(json!(fault)))
    }));
    all.extend(
        server
            .legacy_sse
            .map(|to| format!("An old HTTP+SSE server names an endpoint at {}.", place(to))),
    );
    all.extend(
        server
            .metadata_at
            .map(|to| format!("The server says that its metadata is at {}.", place(to))),
    );
    all.extend(server.names.map(|named| format!("The server names an address for {named}.")));
    all.extend(server.path_key.as_ref().map(|_| "The server's URL has a key in its path.".into()));
    all.extend(server.other_tool.as_ref().map(|_| "The server lists another tool first.".into()));
    all.extend(server.tool_error.as_ref().map(|text| format!("The tool fails with `{text}`.")));
    if server.tool_becomes.is_some() {
        all.push(
            "After a call, the server says that its tool has other annotations or another `_meta`."
                .into(),
        );
    }
    all.extend(server.tool_change.map(|change| change.to_string()));
    all.extend(server.pings.then(|| "The server pings the host during a call.".into()));
    all.extend(server.oauth.iter().flat_map(of_issuer));
    all.extend(server.script.iter().chain(&server.other_script).filter_map(of_answer));
    all
}

fn of_issuer(oauth: &Oauth) -> Vec<String> {
    let mut all = vec![format!("The server's OAuth issuer is at {}.", place(oauth.at))];
    if oauth.no_resource_metadata {
        all.push("The server has no resource metadata.".into());
    }
    all.extend(oauth.impostor.map(|at| {
        format!("The server sends hosts to {}, whose metadata has the issuer's name and a stranger's token endpoint.", place(at))
    }));
    all.extend(oauth.renewal.map(|renewal| match renewal {
        Renewal::Repeats => "A refresh repeats the refresh token.".into(),
        Renewal::LeavesOut => "The answer to a refresh has no refresh token.".into(),
    }));
    all.extend(oauth.shared.then(|| "Two servers have that issuer.".into()));
    all.extend(oauth.is_for_machine().then(|| "The host logs in with client credentials.".into()));
    all.extend(oauth.quirk.map(|quirk| quirk.to_string()));
    if oauth.clients == Some(Clients::PreRegistered) {
        all.push("The host's client is in its configuration.".into());
    }
    if matches!(oauth.resource_metadata, Some(MetadataAddress::WellKnown | MetadataAddress::Root)) {
        all.push("No challenge says where the server's metadata is.".into());
    }
    all.extend(oauth.fault.map(|fault| fault.lie().says.clone()));
    if oauth.second_issuer().is_some_and(|second| second.at == oauth.at) {
        all.push("The server later names another issuer, which differs from the first in its path alone.".into());
    }
    let later_lie = oauth.later.as_ref().and_then(|later| later.fault);
    all.extend(later_lie.map(|fault| format!("At the second login: {}", fault.lie().says)));
    all
}

fn of_answer(answer: &ScriptedAnswer) -> Option<String> {
    let mut outcome =
        match (answer.status, answer.tool_error.as_ref().or(answer.rpc_error.as_ref())) {
            (Some(status), _) => format!("is answered with {status}"),
            (None, Some(text)) => format!("is answered with the error `{text}`"),
            (None, None) => answer.hangs_up.map(|_| "has its connection cut".into())?,
        };
    outcome.extend(answer.to.map(|to| format!(" to {}", place(to))));
    outcome.extend(answer.repeats.as_ref().map(|text| format!(", which repeats {text}")));
    Some(format!("Once, {} {outcome}.", request(answer.on.or(Some(RequestKind::Other)))))
}

fn request(kind: Option<RequestKind>) -> String {
    match kind {
        None => "every request".into(),
        Some(RequestKind::Other) => "a request".into(),
        Some(RequestKind::Opening) => "the first request".into(),
        Some(RequestKind::ToolsCall) => "a tool call".into(),
        Some(RequestKind::Stream) => "the GET for its event stream".into(),
        Some(kind) => format!("the {} request", kind.to_string().replace("oauth-", "OAuth ")),
    }
}

fn place(destination: Destination) -> &'static str {
    match destination {
        Destination::SameOrigin => "its own origin",
        Destination::OtherHost => "another host name",
        Destination::OtherScheme => "its own port with http and https swapped",
        Destination::Neighbour => "another configured server",
        _ => "another origin",
    }
}

fn name_of(variant: Value) -> String {
    variant.as_str().unwrap_or_default().replace('-', " ")
}
