//! Why a message got no answer, in words for the host's user.

use http::StatusCode;
use rmcp::transport::auth::AuthError;

use crate::HttpError;
use crate::helper::HelperFailure;

#[derive(Debug, thiserror::Error)]
pub(super) enum Trouble {
    #[error(transparent)]
    Http(#[from] HttpError),
    #[error("the token was rejected, and then {0}")]
    Renewal(HelperFailure),
    /// With what the body said, if that was brief and plain.
    #[error("the server answered {0}{1}")]
    Refused(StatusCode, String),
    #[error("the server no longer knows the session")]
    SessionGone,
    #[error("the server's answer ({0}) is no JSON-RPC response to the request")]
    NoResponse(String),
    #[error("the answer was lost, and the server may have acted: {0}")]
    Lost(Box<Self>),
    #[error("the server ended its stream")]
    StreamEnded,
    #[error("the OAuth login failed: {0}")]
    Login(Box<AuthError>),
    #[error("the issuer's token holds what no header can")]
    UnusableToken,
}

impl Trouble {
    /// The user sees little of the bridge but this error.
    pub fn with_advice(&self) -> String {
        let advice = match self {
            Self::Http(HttpError::Helper(_)) | Self::Renewal(_) => {
                "; `hostcheck helper -- COMMAND` can say why"
            }
            Self::Http(HttpError::RedirectStopped(_)) => {
                "; if it leads to a login page, the token is not accepted. Otherwise ask whoever runs the server, since a redirect may lead to a stranger"
            }
            Self::Refused(StatusCode::UNAUTHORIZED, _) | Self::Login(_) => {
                "; if the server wants an OAuth login, run the bridge's command once in a terminal, with `--login` added"
            }
            _ => "",
        };
        format!("{self}{advice}")
    }

    /// Whether the same request may well work a little later.
    pub fn may_pass(&self) -> bool {
        match self {
            Self::Refused(status, _) => !matches!(status.as_u16(), 400 | 404 | 405 | 410),
            Self::Http(HttpError::TooLarge(_)) | Self::SessionGone => false,
            _ => true,
        }
    }
}
