//! A helper's grandchild ends with its job object or group, and survives without one.
//!
//! This program plays every part, so it needs no shell tools and also runs under Wine. A process
//! is alive while it holds its connection.

use std::io::{Read, Write};
use std::net::{TcpListener, TcpStream};
use std::process::{Command, Stdio};
use std::time::Duration;

use hostcheck_reference::helper::{
    Boundaries, HeadersHelper, HelperCommand, HelperFailure, Placement, Policy,
};
use libtest_mimic::{Arguments, Failed, Trial};

const PATIENCE: Duration = Duration::from_secs(5);

fn main() -> Result<(), Box<dyn std::error::Error>> {
    match &std::env::args().collect::<Vec<_>>()[..] {
        [own, role, address, ending] if role == "be-helper" => {
            return be_helper(own, address, ending);
        }
        [_, role, address] if role == "be-grandchild" => return be_grandchild(address),
        _ => {}
    }
    let tests = vec![
        Trial::test("a_grandchild_survives_without_containment", survives_without_containment),
        Trial::test("a_grandchild_ends_after_a_success", || ends("succeeds", Ok(()))),
        Trial::test("a_grandchild_ends_after_a_failure", || {
            ends("fails", Err(HelperFailure::Exit))
        }),
        Trial::test("a_grandchild_ends_after_a_flood", || {
            ends("floods", Err(HelperFailure::OutputLimit))
        }),
        Trial::test("a_grandchild_ends_with_a_dropped_helper", ends_when_dropped),
    ];
    libtest_mimic::run(&Arguments::from_args(), tests).exit()
}

fn be_helper(own: &str, address: &str, ending: &str) -> Result<(), Box<dyn std::error::Error>> {
    let mut grandchild = Command::new(own);
    grandchild.args(["be-grandchild", address]).stdout(Stdio::piped()).stderr(Stdio::null());
    grandchild.spawn()?.stdout.ok_or("no pipe")?.read_exact(&mut [0])?;
    match ending {
        "fails" => return Err("as asked".into()),
        "floods" => print!("{}", " ".repeat(100_000)),
        "hangs" => {}
        _ => print!(r#"{{"saw-{}":"1"}}"#, std::env::var_os("PATH").map_or("nothing", |_| "path")),
    }
    if matches!(ending, "floods" | "hangs") {
        std::thread::sleep(PATIENCE * 3);
    }
    Ok(())
}

/// Echoes one byte, and so ends by itself once the test has its answer.
fn be_grandchild(address: &str) -> Result<(), Box<dyn std::error::Error>> {
    let (mut connection, mut byte) = (TcpStream::connect(address)?, [0]);
    println!();
    connection.read_exact(&mut byte)?;
    Ok(connection.write_all(&byte)?)
}

fn listen() -> Result<(TcpListener, String, String), Failed> {
    let listener = TcpListener::bind("127.0.0.1:0")?;
    let address = listener.local_addr()?.to_string();
    Ok((listener, std::env::current_exe()?.display().to_string(), address))
}

fn contained(ending: &str) -> Result<(TcpListener, HeadersHelper), Failed> {
    let (listener, own, address) = listen()?;
    let command = HelperCommand::shell(&format!("\"{own}\" be-helper {address} {ending}"));
    let boundaries = Boundaries::new(Policy::Strict, &"http://127.0.0.1:1".parse()?);
    Ok((
        listener,
        HeadersHelper::admit(command.ok_or("blank")?, boundaries, Placement::UNRESTRICTED)?,
    ))
}

fn expect_end(mut grandchild: TcpStream) -> Result<(), Failed> {
    grandchild.set_read_timeout(Some(PATIENCE))?;
    match grandchild.read(&mut [0]) {
        Err(error) if error.kind() != std::io::ErrorKind::ConnectionReset => {
            Err(format!("the grandchild is still alive: {error}").into())
        }
        _ => Ok(()),
    }
}

fn survives_without_containment() -> Result<(), Failed> {
    let (listener, own, address) = listen()?;
    Command::new(own).args(["be-helper", &address, "succeeds"]).stdout(Stdio::null()).status()?;
    let mut grandchild = listener.accept()?.0;
    grandchild.write_all(b"?")?;
    Ok(grandchild.read_exact(&mut [0])?)
}

fn ends(ending: &str, expected: Result<(), HelperFailure>) -> Result<(), Failed> {
    let (listener, helper) = contained(ending)?;
    let runtime = tokio::runtime::Runtime::new()?;
    let names =
        runtime.block_on(helper.headers()).map(|headers| headers.names().collect::<String>());
    assert_eq!(names, expected.map(|()| "saw-path".into()));
    expect_end(listener.accept()?.0)
}

fn ends_when_dropped() -> Result<(), Failed> {
    let (listener, helper) = contained("hangs")?;
    let runtime = tokio::runtime::Runtime::new()?;
    let waiting = runtime.spawn(async move { helper.headers().await });
    let grandchild = listener.accept()?.0;
    waiting.abort();
    expect_end(grandchild)
}
