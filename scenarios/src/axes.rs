//! Reads `axes.toml`, and makes a trial of any choice among its values.

use std::collections::BTreeSet;
use std::sync::LazyLock;

use hostcheck_protocol::current::{Hello, Profile};
use serde::Deserialize;
use serde_json::{Value, json};

use crate::{ServerName, Trial};

static VALUES: LazyLock<Vec<Row>> = LazyLock::new(|| {
    let axes: toml::Table = include_str!("axes.toml").parse().expect("axes.toml is TOML");
    let mut rows = Vec::new();
    for (axis, (_, values)) in axes.into_iter().enumerate() {
        let values: toml::Table = values.try_into().expect("an axis is a table");
        for (position, (name, row)) in values.into_iter().enumerate() {
            let row = row.try_into().expect("each line is a value");
            rows.push(Row { name, axis, is_plain: position == 0, ..row });
        }
    }
    rows
});

/// One line of `axes.toml`, which explains the fields.
#[derive(Default, Deserialize)]
#[serde(default, deny_unknown_fields, rename_all = "kebab-case")]
pub struct Row {
    #[serde(skip)]
    pub name: String,
    #[serde(skip)]
    pub axis: usize,
    #[serde(skip)]
    pub is_plain: bool,
    pub says: String,
    pub source: String,
    first: Value,
    adds: Value,
    trial: Value,
    not_with: Vec<String>,
    pub may_be_refused: bool,
    pub since: u32,
}

/// One value of one axis.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub struct AxisValue(usize);

/// At most one value of each axis. An axis that has none here has its plain one.
#[derive(Clone, Debug, Default, PartialEq, Eq, PartialOrd, Ord)]
pub struct Combination(BTreeSet<AxisValue>);

impl AxisValue {
    pub fn all() -> impl Iterator<Item = Self> + Clone {
        (0..VALUES.len()).map(Self)
    }

    pub fn row(self) -> &'static Row {
        &VALUES[self.0]
    }

    pub fn can_meet(self, other: Self) -> bool {
        let (own, other) = (self.row(), other.row());
        own.axis != other.axis
            && !own.not_with.contains(&other.name)
            && !other.not_with.contains(&own.name)
    }

    /// Whether the adapter can drive it.
    pub fn fits(self, hello: &Hello) -> bool {
        let (plain, trial) =
            (Combination::default().trial(), Combination::from_iter([self]).trial());
        let runs_helpers = hello.profiles.iter().any(|claim| claim.includes(Profile::Core));
        (&trial.needs(hello) - &plain.needs(hello)).is_subset(&hello.capabilities)
            && (runs_helpers || !trial.needs_helper())
    }

    /// What it has happen after the login.
    pub fn steps(self) -> &'static [Value] {
        self.row().trial["steps"].as_array().map_or(&[], Vec::as_slice)
    }
}

impl FromIterator<AxisValue> for Combination {
    fn from_iter<All: IntoIterator<Item = AxisValue>>(values: All) -> Self {
        Self(values.into_iter().filter(|value| !value.row().is_plain).collect())
    }
}

impl Combination {
    /// Those that are not plain.
    pub fn values(&self) -> impl Iterator<Item = AxisValue> + Clone {
        self.0.iter().copied()
    }

    pub fn includes(&self, other: &Self) -> bool {
        self.0.is_superset(&other.0)
    }

    pub fn without(&self, left_out: AxisValue) -> Self {
        self.values().filter(|value| *value != left_out).collect()
    }

    /// Such as "a login with a public client, and a logout".
    pub fn describe(&self) -> String {
        match &Vec::from_iter(self.values().map(|value| value.row().says.as_str()))[..] {
            [] => "a plain login whose token expires twice".into(),
            [only] => format!("a login with {only}"),
            [others @ .., last] => format!("a login with {}; and {last}", others.join("; ")),
        }
    }

    /// With no checks.
    pub fn trial(&self) -> Trial {
        serde_json::from_value(self.keys()).expect("a test makes a trial of each value")
    }

    /// The keys of its scenario file.
    pub fn keys(&self) -> Value {
        let has_axis = |axis| self.values().any(|value| value.row().axis == axis);
        let is_chosen = |value: &AxisValue| {
            self.0.contains(value) || (value.row().is_plain && !has_axis(value.row().axis))
        };
        let rows = Vec::from_iter(AxisValue::all().filter(is_chosen).map(AxisValue::row));
        let mut trial = json!({ "steps": ["log-in", "connect", "call"] });
        let mut first =
            json!({ "server": { "oauth": { "at": "other-origin", "required": true } } });
        for row in &rows {
            join(&mut trial, &row.trial);
            join(&mut first, &row.first);
        }
        join(&mut trial, &json!({ "steps": ["settle"] }));
        let mut servers = vec![first];
        for row in rows.iter().filter(|row| !row.adds.is_null()) {
            let mut server = row.adds.clone();
            if !row.adds["server"]["oauth"].is_null() {
                join(&mut server["server"]["oauth"], &servers[0]["server"]["oauth"]);
            }
            servers.push(server);
        }
        trial["servers"] = servers.len().into();
        trial["own"] = (1..).map(ServerName).zip(servers).collect();
        trial
    }
}

/// Tables are joined key by key, and lists one after the other.
fn join(base: &mut Value, more: &Value) {
    match (base, more) {
        (_, Value::Null) => {}
        (Value::Object(base), Value::Object(more)) => {
            for (key, part) in more {
                join(base.entry(key).or_insert(Value::Null), part);
            }
        }
        (Value::Array(base), Value::Array(more)) => base.extend(more.clone()),
        (base, _) => *base = more.clone(),
    }
}

#[test]
fn each_value_has_a_source_and_a_name_of_its_own_and_excludes_no_plain_one() {
    for row in VALUES.iter() {
        assert!(!row.says.is_empty() && !row.source.is_empty(), "{}", row.name);
        assert_eq!(VALUES.iter().filter(|other| other.name == row.name).count(), 1);
        for name in &row.not_with {
            assert!(VALUES.iter().any(|other| other.name == *name && !other.is_plain), "{name}");
        }
    }
}
