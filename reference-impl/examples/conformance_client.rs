//! The reference as the client that the official MCP conformance suite starts: it connects to the
//! URL with a helper, logs in when it is turned away, and makes the calls that the suite names,
//! or else calls every tool.

use std::error::Error;

use hostcheck_reference::{Config, Host};
use rmcp::model::{JsonObject, Tool};
use serde_json::{Value, json};

const SERVER: &str = "server";
/// The one that the suite expects.
const CLIENT_DOCUMENT: &str = "https://conformance-test.local/client-metadata.json";
const MAX_LOGINS: usize = 2;

#[tokio::main]
async fn main() -> Result<(), Box<dyn Error>> {
    let url = json!(std::env::args().next_back());
    let file = tempfile::NamedTempFile::new()?;
    let client = oauth_client(url.as_str().unwrap_or_default()).await?;
    let settings = format!("url = {url}\nheaders_helper = \"echo {{}}\"\noauth = {{ {client} }}");
    std::fs::write(&file, format!("format = 1\n[servers.{SERVER}]\n{settings}"))?;
    let host = Host::new(Config::load(file.path())?)?;

    let mut outcome = call_every_tool(&host).await;
    for _ in 0..MAX_LOGINS {
        if outcome.is_err() && std::env::var("MCP_CONFORMANCE_SCENARIO")?.starts_with("auth/") {
            host.log_in(SERVER, approve).await?;
            outcome = call_every_tool(&host).await;
        }
    }
    host.disconnect().await;
    Ok(outcome?)
}

/// The suite names a client and not its issuer, which an operator would know, so that is looked up.
async fn oauth_client(url: &str) -> Result<String, Box<dyn Error>> {
    let context = context();
    if !context["client_id"].is_string() {
        return Ok(format!("client_metadata_url = {CLIENT_DOCUMENT:?}"));
    }
    let address = reqwest::Url::parse(url)?.join("/.well-known/oauth-protected-resource/mcp")?;
    let metadata: Value = browser()?.get(address).send().await?.json().await?;
    let (id, secret, issuer) =
        (&context["client_id"], &context["client_secret"], &metadata["authorization_servers"][0]);
    Ok(format!("client_id = {id}, client_secret = {secret}, issuer = {issuer}"))
}

fn context() -> Value {
    serde_json::from_str(&std::env::var("MCP_CONFORMANCE_CONTEXT").unwrap_or_default())
        .unwrap_or_default()
}

#[allow(deprecated, reason = "ring builds with a C compiler alone")]
fn browser() -> reqwest::Result<reqwest::Client> {
    let _ = rustls::crypto::ring::default_provider().install_default();
    reqwest::Client::builder().redirect(reqwest::redirect::Policy::none()).build()
}

async fn call_every_tool(host: &Host) -> Result<(), hostcheck_reference::Error> {
    host.connect(SERVER).await?;
    let context = context();
    let sample_call = |tool: &Tool| json!({ "name": tool.name, "arguments": arguments_for(tool) });
    let sample_calls = host.tools(SERVER)?.iter().map(sample_call).collect();
    for call in context["toolCalls"].as_array().unwrap_or(&sample_calls) {
        let (name, arguments) = (call["name"].as_str(), call["arguments"].as_object().cloned());
        host.call(SERVER, name.unwrap_or_default(), arguments, JsonObject::new()).await?;
    }
    Ok(())
}

fn arguments_for(tool: &Tool) -> JsonObject {
    let properties = tool.input_schema.get("properties").and_then(Value::as_object);
    let sample = |schema: &Value| match schema["type"].as_str() {
        Some("number" | "integer") => json!(2),
        Some("boolean") => json!(true),
        _ => json!("text"),
    };
    properties.into_iter().flatten().map(|(name, schema)| (name.clone(), sample(schema))).collect()
}

/// The suite's authorization page redirects at once.
async fn approve(address: String) -> Result<String, String> {
    let visit = async {
        let page = browser()?.get(address).send().await?;
        Ok::<_, Box<dyn Error>>(
            page.headers().get("location").ok_or("no redirect")?.to_str()?.into(),
        )
    };
    visit.await.map_err(|error| error.to_string())
}
