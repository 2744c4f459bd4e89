//! Adds a headers helper to an `rmcp` client, and lists the server's tools.
//!
//! `cargo run -p hostcheck-reference --example add_helper -- URL 'HELPER COMMAND'`

use hostcheck_reference::HttpClient;
use hostcheck_reference::helper::{Boundaries, HeadersHelper, HelperCommand, Placement, Policy};
use rmcp::ServiceExt;
use rmcp::transport::StreamableHttpClientTransport;
use rmcp::transport::streamable_http_client::StreamableHttpClientTransportConfig;

#[tokio::main]
async fn main() -> Result<(), Box<dyn std::error::Error>> {
    let mut words = std::env::args().skip(1);
    let url = words.next().ok_or("give a URL")?.parse()?;
    let command =
        words.next().and_then(|line| HelperCommand::shell(&line)).ok_or("give a helper")?;

    let boundaries = Boundaries::new(Policy::Rotating, &url);
    let helper = HeadersHelper::admit(command, boundaries, Placement::UNRESTRICTED)?;
    let http = HttpClient::new(&url)?.with_helper(helper);
    let settings = StreamableHttpClientTransportConfig::with_uri(url.as_str());
    let client = ().serve(StreamableHttpClientTransport::with_client(http, settings)).await?;

    for tool in client.list_all_tools().await? {
        println!("{:?}", tool.name);
    }
    client.cancel().await?;
    Ok(())
}
