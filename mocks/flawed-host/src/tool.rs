//! A tool server that consumes the entitlement context.

use std::io::{self, Write};

use hostcheck_protocol::current::Dialect;
use serde_json::{Value, json};

use crate::Flaw;

/// The name of its one tool.
pub const TOOL: &str = "act";

/// Serves on stdio until stdin ends.
pub fn serve_tool(flaw: Flaw) -> io::Result<()> {
    let mut has_acted = false;
    for line in io::stdin().lines() {
        let request: Value = serde_json::from_str(&line?)?;
        let result = match request["method"].as_str() {
            Some("initialize") => json!({ "protocolVersion": "2025-11-25", "capabilities": {} }),
            Some("tools/list") => json!({ "tools": [{ "name": TOOL }] }),
            Some("tools/call") => {
                has_acted =
                    acts(&request["params"], flaw) || (has_acted && flaw == Flaw::RemembersGrant);
                json!({ "content": [], "isError": !has_acted })
            }
            _ => continue,
        };
        writeln!(
            io::stdout(),
            "{}",
            json!({ "jsonrpc": "2.0", "id": request["id"], "result": result })
        )?;
    }
    Ok(())
}

fn acts(call: &Value, flaw: Flaw) -> bool {
    let key = Dialect::default().context_key;
    let places = [&call["_meta"], &call["arguments"]["_meta"], &call["arguments"]];
    let mut contexts = places.iter().filter_map(|place| place.get(&key));
    match flaw {
        Flaw::TriesEveryContext => contexts.any(|context| grants(context, flaw)),
        Flaw::ReadsArguments => contexts.next().is_some_and(|context| grants(context, flaw)),
        _ => grants(&call["_meta"][&key], flaw),
    }
}

fn grants(context: &Value, flaw: Flaw) -> bool {
    let entitlement = Dialect::default().entitlement;
    let Some(access) = context["entitlements"].get(entitlement) else {
        return flaw == Flaw::AllowsAbsent;
    };
    let is_grant = |grant: &Value| grant["level"].is_string() && grant["source"].is_string();
    let has_grants =
        access["grants"].as_array().is_some_and(|all| !all.is_empty() && all.iter().all(is_grant));
    let tests = [
        (context["schemaVersion"] == 1 && access["schemaVersion"] == 1, Flaw::IgnoresSchemaVersion),
        (access["stale"] == false, Flaw::IgnoresStale),
        (has_grants, Flaw::IgnoresGrants),
    ];
    match flaw {
        _ if flaw.is_inert() => false,
        Flaw::ChecksOnlyPresence => true,
        Flaw::AllowsUnknown if access["status"] == "unknown" => true,
        _ => {
            access["status"] == if flaw == Flaw::RefusesGranted { "allowed" } else { "granted" }
                && tests.iter().all(|&(holds, ignored)| holds || flaw == ignored)
        }
    }
}
