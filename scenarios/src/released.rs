//! The closed types of release 0.1.0. Each converts to its successor in [`current`].

#![allow(deprecated)]

use std::collections::{BTreeMap, BTreeSet};
use std::path::Path;
use std::sync::Arc;

use hostcheck_mocks::{
    BackendBehaviour, HelperBehaviour, Place, Progress, RequestKind, ServerBehaviour, ToolBehaviour,
};
use hostcheck_protocol::{
    Caller, Capability, Environment, ManagedPolicy, Outcome, Policy, Profile,
};
use schemars::JsonSchema;
use serde::de::DeserializeOwned;
use serde::{Deserialize, Serialize};
use serde_json::Value;

use crate::current::{
    self, CallSpec, CommandForm, ContextState, Count, HelperFound, Impact, LoadError, Membership,
    Transport, Who, Witness,
};
use crate::error::{Source, Table};

/// `None` where the other side cannot express the value.
fn convert<T: DeserializeOwned>(value: impl Serialize) -> Option<T> {
    serde_json::from_value(serde_json::to_value(value).ok()?).ok()
}

fn adapter_with(capabilities: &BTreeSet<Capability>) -> hostcheck_protocol::current::Hello {
    let mut hello = hostcheck_protocol::current::Hello::new("", "");
    hello.capabilities.clone_from(capabilities);
    hello
}

pub(crate) fn was_a_trial(source: &Source, table: Table<'_>) -> bool {
    source.deserialize::<Trial>(table).is_ok()
}

macro_rules! released {
    ($($item:item)*) => {$(
        #[deprecated = "use the scenario files and `hostcheck list --json`"]
        $item
    )*};
}

released! {
    #[derive(Debug, Default)]
    pub struct Suite {
        pub requirements: Vec<Arc<Requirement>>,
        pub scenarios: Vec<Scenario>,
    }

    #[derive(Clone, Debug)]
    pub struct Scenario {
        pub id: String,
        pub requirement: Arc<Requirement>,
        pub why: String,
        pub source: Arc<str>,
        pub trial: Trial,
        pub control: Option<Trial>,
    }

    #[derive(Debug, Deserialize, JsonSchema)]
    #[serde(deny_unknown_fields)]
    pub struct Registry {
        pub requirement: Vec<Requirement>,
    }

    #[derive(Clone, Debug, Serialize, Deserialize, JsonSchema)]
    #[serde(deny_unknown_fields)]
    pub struct Requirement {
        pub id: String,
        pub profile: Profile,
        pub impact: Impact,
        pub must: String,
        pub reason: String,
    }

    #[derive(Clone, Debug, Default, Serialize, Deserialize, JsonSchema)]
    #[serde(default, deny_unknown_fields, rename_all = "kebab-case")]
    pub struct Trial {
        pub steps: Vec<Step>,
        pub servers: Option<usize>,
        pub host: HostSettings,
        pub config: ServerConfig,
        pub helper: Option<HelperBehaviour>,
        pub second_helper: Option<HelperBehaviour>,
        pub server: ServerBehaviour,
        pub tool: ToolBehaviour,
        pub backend: BackendBehaviour,
        pub call: CallSpec,
        pub reached: Vec<Check>,
        pub expect: Vec<Check>,
    }

    #[derive(Clone, Debug, Serialize, Deserialize, JsonSchema)]
    #[serde(rename_all = "kebab-case")]
    pub enum Step {
        Connect, StartConnect, Call, StartCall, CallWith(CallSpec), Calls(usize), Finish, LogIn,
        Inspect, Refresh, Switch(Who), Disconnect, Shutdown, EndSession, Restart, WaitFor(Check),
        Settle, Release, DropStream,
    }

    #[derive(Clone, Debug, Default, Serialize, Deserialize, JsonSchema)]
    #[serde(default, deny_unknown_fields, rename_all = "kebab-case")]
    pub struct HostSettings {
        pub policy: Option<Policy>,
        pub debug_logging: bool,
        pub account: Option<Who>,
        pub variables: BTreeMap<String, String>,
    }

    #[derive(Clone, Debug, Default, Serialize, Deserialize, JsonSchema)]
    #[serde(default, deny_unknown_fields, rename_all = "kebab-case")]
    pub struct ServerConfig {
        pub transport: Transport,
        pub command: CommandForm,
        pub arguments: Vec<String>,
        pub headers: BTreeMap<String, String>,
        pub bearer: Option<String>,
        pub declared_environment: Option<Environment>,
        pub effective_environment: Option<Environment>,
        pub managed_policy: Option<ManagedPolicy>,
        pub plugin: Membership,
    }

    #[derive(Clone, Debug, Serialize, Deserialize, JsonSchema)]
    #[serde(rename_all = "kebab-case")]
    pub enum Check {
        ServerSaw(String), OtherOriginNeverSaw(String), NeverSent(String), RedirectServed(bool),
        Requests(RequestCount), Header(HeaderCheck), SameSession(bool), RejectedTogether(usize),
        HelperRuns(Count), Helper(Progress), HelperNever(Progress), Child(Progress),
        HelperFound(HelperFound), HelperNeverSaw(String), NothingBeforeOutput(bool),
        HelperEndedWithinMs(u64), TreeEnded(bool), OwnGroups(bool), Answers(Answers),
        AnsweredWithinMs(u64), HelperBlamed(bool), OutputRefused(bool), InspectionShows(String),
        InspectionHides(String), Hidden(String), Shows(Value), Declares(Declares),
        ToolCalled(usize), Contexts(Vec<ContextState>), Grants(Vec<Value>), MetaHolds(String),
        MetaLacks(String), ToolNeverSaw(String), SwitchedInFlight(bool), CalledWithinMs(u64),
    }

    #[derive(Clone, Debug, Default, Serialize, Deserialize, JsonSchema)]
    #[serde(default, deny_unknown_fields, rename_all = "kebab-case")]
    pub struct RequestCount {
        pub to: Place,
        pub on: Option<RequestKind>,
        pub server: Option<String>,
        pub holding: Option<String>,
        pub status: Option<u16>,
        pub exactly: Option<usize>,
        pub at_least: Option<usize>,
        pub at_most: Option<usize>,
    }

    #[derive(Clone, Debug, Serialize, Deserialize, JsonSchema)]
    #[serde(deny_unknown_fields, rename_all = "kebab-case")]
    pub struct HeaderCheck {
        #[serde(default)]
        pub to: Place,
        pub on: Option<RequestKind>,
        pub server: Option<String>,
        #[serde(default)]
        pub last: bool,
        pub name: String,
        pub value: String,
    }

    #[derive(Clone, Debug, Serialize, Deserialize, JsonSchema)]
    #[serde(deny_unknown_fields)]
    pub struct Answers {
        pub to: String,
        pub were: Vec<Outcome>,
    }

    #[derive(Clone, Debug, Serialize, Deserialize, JsonSchema)]
    #[serde(deny_unknown_fields)]
    pub struct Declares {
        pub at: String,
        pub value: Value,
        pub when: Box<Check>,
    }
}

/// Leaves out the scenarios that the other side cannot express, and a requirement that loses all.
macro_rules! convert_suite {
    ($from:ty => $to:ty, $scenario:path { $($more:tt)* }) => {
        impl From<$from> for $to {
            fn from(suite: $from) -> Self {
                let mut converted = Self::default();
                for requirement in &suite.requirements {
                    let Some(ours) = convert(requirement).map(Arc::new) else { continue };
                    let theirs = || suite.scenarios.iter().filter(|one| one.requirement.id == requirement.id);
                    let scenarios = Vec::from_iter(theirs().filter_map(|one| {
                        use $scenario as Converted;
                        Some(Converted {
                            id: one.id.clone(),
                            requirement: Arc::clone(&ours),
                            why: one.why.clone(),
                            source: one.source.clone(),
                            trial: convert(&one.trial)?,
                            control: convert(&one.control)?,
                            $($more)*
                        })
                    }));
                    if !scenarios.is_empty() || theirs().next().is_none() {
                        converted.requirements.push(ours);
                    }
                    converted.scenarios.extend(scenarios);
                }
                converted
            }
        }
    };
}
convert_suite!(current::Suite => Suite, self::Scenario {});
convert_suite!(Suite => current::Suite, current::Scenario { did: None, defect: None });

impl Suite {
    pub fn built_in() -> Result<Self, LoadError> {
        Self::built_in_for(&[])
    }

    pub fn built_in_for(ids: &[&str]) -> Result<Self, LoadError> {
        let mut suite = Self::from(current::Suite::built_in()?);
        if !ids.is_empty() {
            suite.scenarios = Self::from(current::Suite::built_in_for(ids)?).scenarios;
        }
        Ok(suite)
    }

    pub fn with_folder(self, folder: &Path) -> Result<Self, LoadError> {
        current::Suite::from(self).with_folder(folder).map(Self::from)
    }
}

impl Scenario {
    pub fn trials(&self) -> impl Iterator<Item = &Trial> {
        [&self.trial].into_iter().chain(&self.control)
    }

    pub fn missing(&self, has: &BTreeSet<Capability>) -> BTreeSet<Capability> {
        &self.trials().flat_map(|trial| trial.needs(has)).collect::<BTreeSet<_>>() - has
    }
}

impl Requirement {
    pub fn boundary(&self) -> &str {
        self.id.split('.').next().unwrap_or_default()
    }
}

impl Trial {
    fn successor(&self) -> current::Trial {
        convert(self).unwrap_or_default()
    }

    pub fn server_names(&self) -> Vec<String> {
        self.successor().server_names().map(String::from).collect()
    }

    pub fn helper_of(&self, server: &str) -> Option<&HelperBehaviour> {
        self.second_helper.as_ref().filter(|_| server == "s2").or(self.helper.as_ref())
    }

    pub fn checks(&self) -> impl Iterator<Item = &Check> {
        let awaited = self.steps.iter().filter_map(|step| match step {
            Step::WaitFor(check) => Some(check),
            _ => None,
        });
        self.reached.iter().chain(&self.expect).chain(awaited)
    }

    pub fn caller(&self, call: &CallSpec, has: &BTreeSet<Capability>) -> Caller {
        self.successor().caller(call, &adapter_with(has))
    }

    pub fn needs(&self, has: &BTreeSet<Capability>) -> BTreeSet<Capability> {
        self.successor().needs(&adapter_with(has))
    }
}

impl RequestCount {
    pub fn count(&self) -> Count {
        Count { exactly: self.exactly, at_least: self.at_least, at_most: self.at_most }
    }
}

impl Check {
    pub fn rests_on_adapter(&self) -> bool {
        convert::<current::Check>(self).is_none_or(|one| one.describe().witness == Witness::Adapter)
    }
}
