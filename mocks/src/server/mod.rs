//! Streamable-HTTP MCP servers, and the origins around them.

mod behaviour;
mod origin;
mod validation;

use std::collections::BTreeMap;
use std::io;
use std::sync::Arc;

use tokio::sync::watch;
use tokio_util::task::AbortOnDropHandle;

pub use self::behaviour::{Challenge, Destination, Oauth, Redirect, Rejection, ServerBehaviour};
use self::origin::{Origin, Site};
use crate::mcp::Mcp;
use crate::{Journal, REVISIONS, ToolBehaviour, listener};

/// The id of the first MCP session that an origin issues.
pub const FIRST_SESSION: &str = "session-1";

/// One or more servers with the same behaviour, and a second origin that answers as they do.
pub struct HttpServers {
    sites: BTreeMap<String, Arc<Site>>,
    stream_drops: watch::Sender<()>,
    _listeners: Vec<AbortOnDropHandle<()>>,
}

impl HttpServers {
    /// Starts a server for each of `names`.
    pub async fn start(
        journal: &Journal,
        names: &[String],
        behaviour: ServerBehaviour,
        tool: ToolBehaviour,
    ) -> io::Result<Self> {
        let revision = behaviour.revision.clone().unwrap_or_else(|| REVISIONS[1].into());
        let mcp = Mcp { journal: journal.clone(), tool, revision };
        let stream_drops = watch::Sender::new(());
        let (mut sites, mut listeners) = (BTreeMap::new(), Vec::new());
        let names_per_origin = if behaviour.shared_origin { names.len().max(1) } else { 1 };
        for names in names.chunks(names_per_origin) {
            let ((own, port), (other, other_port)) =
                (listener::bind().await?, listener::bind().await?);
            let site = Arc::new(Site {
                names: names.to_vec(),
                port,
                other_port,
                behaviour: behaviour.clone(),
                mcp: mcp.clone(),
                stream_drops: stream_drops.subscribe(),
                counts: watch::Sender::default(),
            });
            for (socket, on_own_port) in [(own, true), (other, false)] {
                let origin = Origin { site: site.clone(), on_own_port };
                listeners.push(listener::serve(socket, journal, Arc::new(origin)));
            }
            sites.extend(names.iter().map(|name| (name.clone(), site.clone())));
        }
        Ok(Self { sites, stream_drops, _listeners: listeners })
    }

    /// The URL to configure. Panics if no server has that name.
    pub fn url(&self, name: &str) -> String {
        self.sites[name].url(name)
    }

    /// The origin of [`url`](Self::url). Panics if no server has that name.
    pub fn origin(&self, name: &str) -> String {
        self.sites[name].origin(Destination::SameOrigin)
    }

    /// Ends every open GET stream, so that the host resumes it.
    pub fn drop_streams(&self) {
        self.stream_drops.send_replace(());
    }
}
