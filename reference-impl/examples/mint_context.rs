//! Mints the `_meta` of an eligible call. With no backend at the address, it says `unknown`.
//!
//! `cargo run -p hostcheck-reference --example mint_context -- BACKEND_URL`

use hostcheck_reference::entitlement::{
    Accounts, Broker, CallFacts, Dialect, Guard, Identity, PluginState,
};
use rmcp::model::{JsonObject, Tool};

#[tokio::main]
async fn main() -> Result<(), Box<dyn std::error::Error>> {
    let backend = std::env::args().nth(1).ok_or("give the backend's URL")?.parse()?;
    let (account_id, user_id, token) = ("account".into(), "user".into(), "made-up".into());
    let accounts = Accounts::new(Identity::User { account_id, user_id, token });
    let broker = Broker::new(&backend, Dialect::default(), accounts, None)?;

    // A real host has the tool from its server's `tools/list`.
    let tool = &Guard::default().request_for(Tool::new("report", "", JsonObject::new()));
    let plugin = Some(PluginState::Installed);
    let call = CallFacts { tool, arguments: None, plugin, local: true, stdio: true };
    let callers_meta = JsonObject::new();
    println!("{:#}", serde_json::json!(broker.prepare(callers_meta, &call).await));
    Ok(())
}
