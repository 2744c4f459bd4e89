//! Where a host departs from the contract's numbers and forms. It is then held to its own.

use std::collections::BTreeMap;
use std::ops::RangeInclusive;

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};
use serde_json::Value;

use crate::current::{Capability, ProjectTerms};

const KIB: u64 = 1024;
const MIB: u64 = 1024 * KIB;

/// The default is the contract as it stands.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(default, deny_unknown_fields)]
#[non_exhaustive]
pub struct Declared {
    /// From 1 s to 60 s.
    pub helper_time_limit_ms: u64,
    /// From 16 KiB to 16 MiB.
    pub helper_output_limit_bytes: u64,
    /// Up to 30 s.
    pub lookup_time_limit_ms: u64,
    /// Up to 16 MiB.
    pub lookup_size_limit_bytes: u64,
    pub helper_prints: HelperForm,
    /// What the host's errors call a helper.
    pub helper_word: String,
    /// Phrases with which the host says that a helper failed. An error or a logged line that holds one
    /// blames the helper. With none, words that may or may not mean so are `inconclusive`.
    pub helper_failure_words: Vec<String>,
    /// A user cannot call a tool, so the model makes every call.
    pub only_model_calls: bool,
    /// The host takes one server, and logs in, connects and calls in one run, with no pause between.
    /// Its log and its files are not those of a product.
    pub runs_once: bool,
    /// The name under which the model sees a tool, such as `mcp_{server}_{tool}`.
    pub tool_name: Option<String>,
    /// In place of `tool_name`, for a model that reaches a tool only through others, such as one that
    /// runs code: the calls that it makes, in order. One whose tool is not on offer is passed over.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub model_calls: Vec<ModelCall>,
    /// Features that the host does not have, each with a sentence that says why.
    pub lacks: BTreeMap<Capability, String>,
    /// Behaviour that the host's maker documents as intended: a sentence for each requirement's id,
    /// or for the start of its scenarios' ids. Reports show it, and it changes no verdict.
    pub intends: BTreeMap<String, String>,
    #[serde(skip_serializing_if = "ProjectTerms::is_default")]
    pub project: ProjectTerms,
}

/// Each text in it may hold `{server}`, `{tool}` and `{arguments}`.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct ModelCall {
    /// The name under which the model sees the tool that it calls.
    pub name: String,
    /// An object, or one string for a tool that takes free text.
    pub arguments: Value,
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "kebab-case")]
#[non_exhaustive]
pub enum HelperForm {
    /// One JSON object of names and values.
    #[default]
    Object,
    /// One value. A server then has `header_commands` in place of `helper_command`.
    Value,
}

impl Default for Declared {
    fn default() -> Self {
        Self {
            helper_time_limit_ms: 10_000,
            helper_output_limit_bytes: 64 * KIB,
            lookup_time_limit_ms: 2500,
            lookup_size_limit_bytes: MIB,
            helper_prints: HelperForm::Object,
            helper_word: "helper".into(),
            helper_failure_words: Vec::new(),
            only_model_calls: false,
            runs_once: false,
            tool_name: None,
            model_calls: Vec::new(),
            lacks: BTreeMap::new(),
            intends: BTreeMap::new(),
            project: ProjectTerms::default(),
        }
    }
}

impl Declared {
    pub(crate) fn is_default(&self) -> bool {
        *self == Self::default()
    }

    /// What is wrong with it, given which capabilities the adapter `has`.
    pub(crate) fn fault(&self, has: impl Fn(&Capability) -> bool) -> Option<String> {
        let limits: [(&str, u64, RangeInclusive<u64>); 4] = [
            ("helper_time_limit_ms", self.helper_time_limit_ms, 1000..=60_000),
            ("helper_output_limit_bytes", self.helper_output_limit_bytes, 16 * KIB..=16 * MIB),
            ("lookup_time_limit_ms", self.lookup_time_limit_ms, 1..=30_000),
            ("lookup_size_limit_bytes", self.lookup_size_limit_bytes, 1..=16 * MIB),
        ];
        if let Some((name, value, range)) =
            limits.iter().find(|(_, value, range)| !range.contains(value))
        {
            return Some(format!(
                "`{name}` is {value}, and must be from {} to {}",
                range.start(),
                range.end()
            ));
        }
        if self.helper_word.trim().is_empty() {
            return Some("`helper_word` is blank".into());
        }
        if self.helper_failure_words.iter().any(|phrase| phrase.trim().is_empty()) {
            return Some("`helper_failure_words` holds a blank phrase".into());
        }
        if self.tool_name.as_ref().is_some_and(|template| !template.contains("{tool}")) {
            return Some("`tool_name` must hold `{tool}`, and may hold `{server}`".into());
        }
        if self.only_model_calls && !has(&Capability::Model) {
            return Some("`only_model_calls` needs the capability `model`".into());
        }
        self.lacks.iter().find_map(|(lacked, reason)| match (has(lacked), reason.trim()) {
            (true, _) => Some(format!("`{lacked}` is both in `lacks` and among the capabilities")),
            (false, "") => Some(format!("`lacks` gives no reason for `{lacked}`")),
            _ => None,
        })
    }
}
