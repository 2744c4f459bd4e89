//! Addresses that a server names in its answers. Without a flaw, the host leaves them alone.

use anyhow::Result;
use reqwest::Method;
use serde_json::Value;

use crate::Flaw;
use crate::http::{Client, Outgoing, Purpose};

/// `message` is anything that the server has sent.
pub async fn visit_addresses_in(message: &Value, client: &Client) -> Result<()> {
    let (flaw, tool) = (client.host.flaw, &message["result"]["tools"][0]);
    let asked = [
        &message["params"],
        &message["error"]["data"]["elicitations"][0],
        &message["result"]["inputRequests"]["page"]["params"],
    ];
    let addresses = match flaw {
        Flaw::FetchesIconsWithHeaders => vec![&tool["icons"][0]["src"]],
        Flaw::FetchesSchemaReferences => Vec::from(
            ["inputSchema", "outputSchema"]
                .map(|schema| &tool[schema]["properties"]["note"]["$ref"]),
        ),
        Flaw::PreviewsElicitedPages | Flaw::OpensElicitedPages => {
            Vec::from(asked.map(|asked| &asked["url"]))
        }
        _ => Vec::new(),
    };
    for address in addresses.into_iter().filter_map(Value::as_str) {
        if flaw == Flaw::OpensElicitedPages {
            tokio::process::Command::new("xdg-open").arg(address).status().await?;
            continue;
        }
        let (url, headers, body) = (address.parse()?, Vec::new(), String::new());
        client
            .send(&Outgoing { purpose: Purpose::Named, method: Method::GET, url, headers, body })
            .await?;
    }
    Ok(())
}
