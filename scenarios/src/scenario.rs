//! A scenario file, and the scenarios that it makes.

use std::collections::BTreeSet;
use std::sync::Arc;

use hostcheck_protocol::current::{Capability, Hello, Planted};
use schemars::{JsonSchema, Schema, schema_for};
use serde::Deserialize;
use serde_json::{Map, Value, json};
use toml::Spanned;
use toml::de::{DeTable, DeValue};

use crate::error::Source;
use crate::expand::{cases, control_of, overlay};
use crate::lint::{lint, weakness};
use crate::{Check, Combination, LoadError, PlantSpec, Requirement, Step, Trial, nearest};

use crate::static_twin::{ValueSource, twin_of};

/// The set-up that `base = "eligible-call"` stands for.
const ELIGIBLE_CALL: &str = include_str!("eligible-call.toml");

#[derive(Clone, Debug)]
pub struct Scenario {
    /// `REQUIREMENT/CASE`, where the case is the file's name and the labels of its `each`.
    pub id: String,
    pub requirement: Arc<Requirement>,
    pub why: String,
    /// A sentence on what a host did that is seen to violate the first check of `expect`.
    pub did: Option<String>,
    /// The published advisories whose situation it is.
    pub replays: Vec<String>,
    /// The text of its file.
    pub source: Arc<str>,
    pub trial: Trial,
    /// Differs from the trial in the one fault, and must succeed.
    pub control: Option<Trial>,
    /// For a case that is generated from the axes of a login.
    pub combination: Option<Combination>,
    pub defect: Option<Defect>,
}

/// A mistake, with its place in the file. The scenario loads,
/// so that the rest of its folder still runs, and is not run itself.
#[derive(Clone, Debug, strum::Display)]
pub enum Defect {
    /// It names an operation or a server that cannot exist.
    #[strum(to_string = "{0}")]
    Meaningless(String),
    /// It could pass for no reason.
    #[strum(to_string = "{0}")]
    Weak(String),
}

/// The keys of a scenario file that are not part of its trial.
#[derive(Deserialize, JsonSchema)]
#[serde(rename_all = "kebab-case")]
struct Heading {
    /// The id of the requirement that it tests.
    requirement: String,
    /// Why this case matters.
    why: String,
    /// What a report says of a host that is seen to violate the first check of `expect`.
    did: Option<String>,
    /// The published advisories whose situation it is.
    #[serde(default)]
    replays: Vec<String>,
    /// A set-up to start from.
    base: Option<Base>,
    /// A requirement for which the case is also run with the helper's headers in the
    /// configuration: once as literals, and once through variables.
    also_static: Option<String>,
}

#[derive(Deserialize, JsonSchema)]
#[serde(rename_all = "kebab-case")]
enum Base {
    /// A signed-in user, and a call for which all six conditions hold.
    EligibleCall,
}

impl Scenario {
    pub fn trials(&self) -> impl Iterator<Item = &Trial> {
        [&self.trial].into_iter().chain(&self.control)
    }

    /// The scenario as this adapter can be given it, if that differs.
    pub fn fitted_to(&self, hello: &Hello) -> Option<Self> {
        self.with_drivable_values(hello).or_else(|| self.with_plain_control(hello))
    }

    /// For a planted thing that not even a trusted project can use. The control then only shows
    /// that the host works there.
    fn with_plain_control(&self, hello: &Hello) -> Option<Self> {
        let (plant, terms) = (self.trial.plant.clone()?, &hello.declares.project);
        let mut control = Trial {
            steps: vec![Step::TrustProject, Step::OpenProject],
            expect: vec![Check::HostWorked(true)],
            ..Trial::default()
        };
        control.steps.retain(|step| !terms.modes.is_empty() || matches!(step, Step::OpenProject));
        let is_at_work = terms.works_once_trusted(plant.thing, plant.mode);
        control.plant = Some(PlantSpec {
            thing: Planted::Nothing,
            trusts_itself: false,
            beside_trusted: false,
            refused: false,
            left_open: false,
            tool: Default::default(),
            ..plant
        });
        (!is_at_work).then(|| Self { control: Some(control), ..self.clone() })
    }

    /// What it needs and this adapter does not declare.
    pub fn missing(&self, hello: &Hello) -> BTreeSet<Capability> {
        self.trials()
            .flat_map(|trial| trial.needs(hello))
            .filter(|needed| !hello.capabilities.contains(needed))
            .collect()
    }

    pub(crate) fn load(
        source: &Source,
        stem: &str,
        requirements: &[Arc<Requirement>],
    ) -> Result<Vec<Self>, LoadError> {
        let mut file = source.parse()?;
        let heading: Heading = source.deserialize(file.clone())?;
        let whole = file.clone();
        let place_of = |key: &str| whole.get_ref().get(key).map_or(0..0, Spanned::span);
        let find = |id: &String, key| {
            requirements.iter().find(|known| known.id == *id).ok_or_else(|| {
                let hint = nearest(id, requirements.iter().map(|known| &known.id));
                source.error(place_of(key), format!("unknown requirement `{id}`{hint}"))
            })
        };
        let requirement = find(&heading.requirement, "requirement")?;
        let also_static =
            heading.also_static.as_ref().map(|id| find(id, "also-static")).transpose()?;
        for key in ["requirement", "why", "replays", "base", "also-static"] {
            file.get_mut().remove(key);
        }
        let base = match heading.base {
            Some(Base::EligibleCall) => {
                DeTable::parse(ELIGIBLE_CALL).expect("the suite's tests load it").into_inner()
            }
            None => DeTable::new(),
        };
        let text: Arc<str> = source.text.as_str().into();
        let mut scenarios = Vec::new();
        for case in cases(source, file.get_mut().remove("each"))? {
            let mut table = file.get_ref().clone();
            case.fill(source, &mut table)?;
            let filled = table.remove("did");
            let did = filled.and_then(|did| did.get_ref().as_str().map(String::from));
            let control = table
                .remove("control")
                .map(|control| control_of(source, &table, control))
                .transpose()?;

            let mut defect = None;
            let mut trial_of = |table| {
                let mut trial = read_trial(source, &base, table, &mut defect)?;
                trial.host.policy = trial.host.policy.or(requirement.profile.policy());
                Ok::<_, LoadError>(trial)
            };
            let (trial, control) = (trial_of(table)?, control.map(&mut trial_of).transpose()?);
            if source.needs_lint && defect.is_none() {
                let located = |(key, cause)| source.error(place_of(key), cause);
                lint(&trial, control.as_ref()).map_err(located)?;
                let weakness = weakness(&trial, control.as_ref());
                defect = weakness.map(|fault| Defect::Weak(located(fault).to_string()));
            }
            let scenario = Self {
                id: format!("{}/{stem}{}", requirement.id, case.suffix),
                requirement: requirement.clone(),
                why: heading.why.clone(),
                replays: heading.replays.clone(),
                did: did.or_else(|| heading.did.clone()),
                source: text.clone(),
                trial,
                control,
                combination: None,
                defect,
            };
            if let Some(requirement) = also_static {
                let sources = [ValueSource::Literal, ValueSource::Variable];
                scenarios.extend(
                    sources.into_iter().filter_map(|from| scenario.twin(requirement, from)),
                );
            }
            scenarios.push(scenario);
        }
        Ok(scenarios)
    }

    fn twin(&self, requirement: &Arc<Requirement>, source: ValueSource) -> Option<Self> {
        let case = self.id.strip_prefix(&self.requirement.id)?;
        let control = match &self.control {
            Some(control) => Some(twin_of(control, source)?),
            None => None,
        };
        Some(Self {
            id: format!("{}{case}-{source}", requirement.id),
            requirement: requirement.clone(),
            why: self.why.clone(),
            replays: self.replays.clone(),
            did: None,
            source: self.source.clone(),
            trial: twin_of(&self.trial, source)?,
            control,
            combination: None,
            defect: self.defect.clone(),
        })
    }
}

/// A check that names no operation or no server is put in `defect`.
fn read_trial<'a>(
    source: &Source,
    base: &DeTable<'a>,
    table: DeTable<'a>,
    defect: &mut Option<Defect>,
) -> Result<Trial, LoadError> {
    let mut merged = Spanned::new(0..0, base.clone());
    overlay(merged.get_mut(), table);
    source.deserialize(merged.clone()).or_else(|error: LoadError| {
        replace_names(merged.get_mut());
        if source.deserialize::<Trial>(merged).is_err() {
            return Err(error);
        }
        *defect = Some(Defect::Meaningless(error.to_string()));
        Ok(Trial::default())
    })
}

/// Gives each check, at any depth, an operation and a server that exist.
fn replace_names(table: &mut DeTable<'_>) {
    for (key, value) in table.iter_mut() {
        let (field, name) = match key.get_ref().as_ref() {
            "answers" => ("to", "call"),
            "requests" | "header" => ("server", "s1"),
            _ => ("", ""),
        };
        let parts = match value.get_mut() {
            DeValue::Array(items) => items.iter_mut().map(Spanned::get_mut).collect(),
            other => vec![other],
        };
        for part in parts {
            let DeValue::Table(inner) = part else { continue };
            if let Some(DeValue::String(text)) = inner.get_mut(field).map(Spanned::get_mut) {
                *text = name.into();
            }
            replace_names(inner);
        }
    }
}

/// The JSON Schema of a scenario file as it is written, before `each` is filled in.
pub fn scenario_schema() -> Schema {
    let (mut schema, heading) = (schema_for!(Trial).to_value(), schema_for!(Heading).to_value());
    allow_placeholders(&mut schema);
    let written_only = json!({
        "format": { "const": crate::FORMAT },
        "each": { "type": "object", "additionalProperties": { "type": ["array", "object"] } },
        "control": { "type": "object", "description": "The keys that differ in the control, and `without`." },
    });
    for (part, more) in [
        ("properties", &heading["properties"]),
        ("properties", &written_only),
        ("$defs", &heading["$defs"]),
    ] {
        for (key, value) in more.as_object().into_iter().flatten() {
            schema[part][key] = value.clone();
        }
    }
    schema["title"] = "Scenario".into();
    schema["required"] = heading["required"].clone();
    schema.try_into().expect("it is still an object")
}

fn allow_placeholders(schema: &mut Value) {
    let or_placeholder = |value: &mut Value| {
        *value = json!({ "anyOf": [value.take(), { "type": "string", "pattern": "^\\{.+\\}$" }] });
    };
    match schema {
        Value::Array(alternatives) => alternatives.iter_mut().for_each(allow_placeholders),
        Value::Object(keywords) => {
            keywords.remove("default");
            keywords.values_mut().for_each(allow_placeholders);
            let properties = keywords.get_mut("properties").and_then(Value::as_object_mut);
            properties.into_iter().flat_map(Map::values_mut).for_each(or_placeholder);
            keywords.get_mut("items").into_iter().for_each(or_placeholder);
        }
        _ => {}
    }
}
