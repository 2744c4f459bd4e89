//! Takes a login's answer to the host's listener, as a browser would, and journals what is there.

use std::net::{IpAddr, Ipv4Addr};

use hostcheck_mocks::current::{CallbackListener, CallbackPage, Entry, Event, Journal};
use tokio::time::{sleep, timeout};
use url::{Host, Url};

use crate::capture::Mark;
use crate::sandbox::POLL_INTERVAL;
use crate::{limits, platform};

/// The rest of a longer page is not read.
const MAX_PAGE_BYTES: usize = 2 * 1024 * 1024;

/// For the first answer that the issuer of `journal` holds back. `host` marks the host's processes.
pub async fn read_when_due(journal: &Journal, host: Mark) {
    let due_in = |entries: &[Entry]| {
        entries.iter().find_map(|entry| match &entry.event {
            Event::CallbackDue { address } => Url::parse(address).ok(),
            _ => None,
        })
    };
    journal.until(|entries| due_in(entries).is_some()).await;
    if let Some(callback) = journal.read(due_in) {
        journal.record(Event::CallbackRead(listener_at(callback, host).await));
    }
}

async fn listener_at(callback: Url, host: Mark) -> CallbackListener {
    let is_here = match callback.host() {
        Some(Host::Domain(name)) => name == "localhost",
        Some(Host::Ipv4(ip)) => ip.is_loopback() || ip.is_unspecified(),
        Some(Host::Ipv6(ip)) => ip.is_loopback() || ip.is_unspecified(),
        None => false,
    };
    let Some(port) = callback.port_or_known_default().filter(|_| is_here) else {
        return CallbackListener::Nobody;
    };
    // Some hosts listen only after they have shown the page.
    let listens = async {
        loop {
            match own_addresses_at(port, host) {
                Some(addresses) => return addresses,
                None => sleep(POLL_INTERVAL).await,
            }
        }
    };
    tokio::select! {
        addresses = listens => {
            let page = timeout(limits::LOGIN_END, page_at(callback)).await.ok();
            // A listener that hangs up has shown nothing.
            CallbackListener::Host { addresses, page: page.map(Result::unwrap_or_default) }
        }
        () = host.out_of_time(limits::LATE_LISTENER, false) => {
            match platform::is_port_taken((Ipv4Addr::LOCALHOST, port).into(), true) {
                true => CallbackListener::Unknown,
                false => CallbackListener::Nobody,
            }
        }
    }
}

/// `None` unless the host listens on `port`, and nobody else does.
fn own_addresses_at(port: u16, host: Mark) -> Option<Vec<IpAddr>> {
    let mut sockets = platform::listening_sockets();
    sockets.retain(|socket| socket.is_tcp && socket.address.port() == port);
    let are_own = !sockets.is_empty() && sockets.iter().all(|one| host.holds_socket(one.inode));
    are_own.then(|| sockets.iter().map(|socket| socket.address.ip().to_canonical()).collect())
}

async fn page_at(callback: Url) -> reqwest::Result<CallbackPage> {
    // A listener's certificate can only be its own make, and a user would accept it.
    let client = crate::hosts::browser_builder().no_proxy().tls_danger_accept_invalid_certs(true);
    let mut answer = client.build()?.get(callback).header("accept", "text/html,*/*").send().await?;
    let content_type = answer.headers().get("content-type").and_then(|kind| kind.to_str().ok());
    let (content_type, mut body) = (content_type.map(String::from), Vec::new());
    while body.len() < MAX_PAGE_BYTES
        && let Ok(Some(chunk)) = answer.chunk().await
    {
        body.extend(chunk);
    }
    Ok(CallbackPage { content_type, body: String::from_utf8_lossy(&body).into() })
}
