//! What can go wrong in a [`Host`](crate::Host).

use crate::HttpError;
use crate::helper::HelperFailure;
use crate::masking::Mask;

/// No variant holds a helper's command or output.
#[derive(Debug, thiserror::Error)]
#[non_exhaustive]
#[allow(missing_docs, reason = "each message describes its variant")]
pub enum Error {
    #[error("no server is named {0:?}")]
    UnknownServer(String),
    #[error("server {0:?} is not connected")]
    NotConnected(String),
    #[error("the server has no tool named {0:?}")]
    UnknownTool(String),
    #[error("managed policy disables this server")]
    DisabledByPolicy,
    #[error("the server's plugin is neither installed nor selected")]
    InactivePlugin,
    #[error("this needs {0} in the configuration")]
    NotConfigured(&'static str),
    #[error("the environment variable {0:?} is not set")]
    MissingVariable(String),
    #[error("the server did not answer in time")]
    Timeout,
    #[error(transparent)]
    Helper(#[from] HelperFailure),
    #[error(transparent)]
    Http(#[from] HttpError),
    #[error("cannot start the server: {0}")]
    Start(std::io::Error),
    #[error("cannot read the audit log: {0}")]
    Audit(std::io::Error),
    #[error("cannot connect: {0}")]
    Connect(#[from] Box<rmcp::service::ClientInitializeError>),
    #[error("the request failed: {0}")]
    Request(#[from] rmcp::ServiceError),
    #[error("OAuth failed: {0}")]
    Oauth(#[from] rmcp::transport::AuthError),
    #[error("the model's answer is unusable: {0}")]
    Model(&'static str),
    #[error("the environment variable {0:?} holds what no header can")]
    InvalidVariable(String),
    #[error("the tool asks for input, and this host has none to give")]
    InputRequired,
    /// Another error, in which the server had repeated a credential.
    #[error("{0}")]
    Masked(String),
}

impl Error {
    pub(crate) fn under(self, mask: &Mask) -> Self {
        if !mask.finds_in(&format!("{self} {self:?}")) {
            self
        } else {
            Self::Masked(mask.apply(&self.to_string()))
        }
    }
}
