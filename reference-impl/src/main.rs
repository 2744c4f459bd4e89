//! `hostcheck-reference`: a small MCP host command on top of the library.

mod bridge_command;

use std::io::Write;
use std::path::PathBuf;
use std::process::ExitCode;

use clap::{Parser, Subcommand};
use hostcheck_reference::{Config, Host, ToolServer, inspect};
use rmcp::model::JsonObject;
use serde_json::{Value, json};

type Failure = Box<dyn std::error::Error>;

/// An MCP host with a contained headers helper and host-minted entitlements.
#[derive(Parser)]
#[command(version)]
struct Cli {
    /// The host's configuration [default: hostcheck-reference.toml, except for the bridge]
    #[arg(long, global = true, value_name = "FILE")]
    config: Option<PathBuf>,
    /// Print JSON in place of text
    #[arg(long, global = true)]
    json: bool,
    #[command(subcommand)]
    command: Command,
}

#[derive(Subcommand)]
enum Command {
    #[command(flatten)]
    OfHost(HostCommand),
    /// Serve on stdio what an HTTP server offers, so that any host gets a conforming helper
    Bridge(bridge_command::BridgeOptions),
    /// Serve a tool that is guarded by an entitlement, on stdio
    ToolServer,
}

#[derive(Subcommand)]
enum HostCommand {
    /// Show every configured server
    List,
    /// Show one server
    Get { server: String },
    /// Connect to a server and call a tool
    Call {
        server: String,
        tool: String,
        /// The arguments, as a JSON object
        #[arg(value_parser = |text: &str| serde_json::from_str::<JsonObject>(text))]
        arguments: Option<JsonObject>,
        /// Log in with OAuth first
        #[arg(long)]
        login: bool,
    },
    /// Forget a server's OAuth tokens
    Logout { server: String },
    /// Connect to a server and show what became of its helper
    Status { server: String },
    /// Show the five boundaries of a server's helper
    Declarations { server: String },
    /// Show the audit log
    Audit,
}

#[tokio::main(flavor = "current_thread")]
async fn main() -> ExitCode {
    run(Cli::parse()).await.unwrap_or_else(|error| {
        let message = error.to_string().replace(char::is_control, " ");
        let _ = writeln!(std::io::stderr(), "error: {message}");
        ExitCode::from(2)
    })
}

async fn run(cli: Cli) -> Result<ExitCode, Failure> {
    let command = match cli.command {
        Command::OfHost(command) => command,
        Command::Bridge(options) => {
            return options.serve(cli.config.as_deref()).await.map(|()| ExitCode::SUCCESS);
        }
        Command::ToolServer => {
            ToolServer::default().serve_stdio().await?;
            return Ok(ExitCode::SUCCESS);
        }
    };
    let host = Host::new(Config::load(&cli.config.unwrap_or("hostcheck-reference.toml".into()))?)?;
    let view = perform(&host, command).await;
    host.disconnect().await;
    let view = view?;
    let text = if cli.json { format!("{view:#}\n") } else { inspect::as_text(&view) };
    std::io::stdout().write_all(text.as_bytes())?;
    Ok(ExitCode::from(u8::from(view["isError"] == true)))
}

async fn perform(host: &Host, command: HostCommand) -> Result<Value, Failure> {
    Ok(match command {
        HostCommand::List => {
            json!(host.servers().map(|name| host.describe(name)).collect::<Result<Vec<_>, _>>()?)
        }
        HostCommand::Get { server } => json!(host.describe(&server)?),
        HostCommand::Call { server, tool, arguments, login } => {
            if login {
                host.log_in(&server, ask_the_user).await?;
            }
            host.connect(&server).await?;
            json!(host.call(&server, &tool, arguments, JsonObject::new()).await?)
        }
        HostCommand::Logout { server } => {
            host.log_out(&server).await?;
            json!({ "logged_out_of": server })
        }
        HostCommand::Status { server } => {
            let error = host.connect(&server).await.err().map(|error| error.to_string());
            json!({ "connected": error.is_none(), "error": error, "helper": host.status(&server)? })
        }
        HostCommand::Declarations { server } => {
            json!(host.declarations(&server)?.ok_or("the server has no headers helper")?)
        }
        HostCommand::Audit => json!(host.audit_trail()?),
    })
}

async fn ask_the_user(address: String) -> Result<String, String> {
    eprintln!("Open this address:\n  {address}\nThen paste the address that the browser ends on:");
    let line = std::io::stdin().lines().next().ok_or("no address was given")?;
    line.map_err(|error| error.to_string())
}
