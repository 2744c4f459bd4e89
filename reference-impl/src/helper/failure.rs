//! The fixed list of ways in which a helper fails.

/// It carries no text from the helper, so it is safe in any error, log or prompt.
#[derive(
    Clone, Copy, Debug, PartialEq, thiserror::Error, serde::Serialize, strum::IntoStaticStr,
)]
#[serde(rename_all = "snake_case")]
#[strum(serialize_all = "snake_case")]
#[non_exhaustive]
#[allow(missing_docs, reason = "each message describes its variant")]
pub enum HelperFailure {
    #[error("the headers helper may run only in a local environment that managed policy allows")]
    NotAdmitted,
    #[error("the headers helper could not be started")]
    Start,
    #[error("the headers helper exited with a failure")]
    Exit,
    #[error("the headers helper ran past its time limit")]
    Timeout,
    #[error("the headers helper printed more than its output limit")]
    OutputLimit,
    #[error("the headers helper did not print one JSON object of valid header names and values")]
    InvalidOutput,
    #[error("the headers helper named a header that the host owns")]
    ReservedName,
    #[error("the headers helper named a header twice")]
    DuplicateName,
    #[error("the headers helper printed an empty credential")]
    EmptyValue,
    #[error("the headers helper was cancelled")]
    Cancelled,
    #[error("the headers helper's output was discarded, because the audit log cannot be written")]
    Audit,
}

impl HelperFailure {
    /// Its class in a status and an audit record: `not_admitted`, `start`, `exit`, `timeout`,
    /// `output_limit`, `invalid_output` or `cancelled`.
    pub fn class(self) -> &'static str {
        match self {
            Self::ReservedName | Self::DuplicateName | Self::EmptyValue => {
                Self::InvalidOutput.into()
            }
            Self::Audit => Self::Cancelled.into(),
            other => other.into(),
        }
    }
}
