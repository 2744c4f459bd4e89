//! The JSON Schemas, made from the types.

use schemars::{Schema, schema_for};

#[derive(Clone, Copy, clap::ValueEnum)]
pub enum Format {
    Scenario,
    Requirements,
    Recipe,
    Baseline,
    Run,
    AdapterRequest,
    AdapterReply,
}

impl Format {
    pub fn schema(self) -> Schema {
        match self {
            Self::Scenario => hostcheck_scenarios::scenario_schema(),
            Self::Requirements => schema_for!(hostcheck_scenarios::Registry),
            Self::Recipe => schema_for!(crate::hosts::Recipe),
            Self::Baseline => schema_for!(hostcheck_reports::Baseline),
            Self::Run => schema_for!(hostcheck_reports::Run),
            Self::AdapterRequest => schema_for!(hostcheck_protocol::current::Envelope),
            Self::AdapterReply => schema_for!(hostcheck_protocol::current::Reply),
        }
    }
}
