//! What a helper's cached headers cost, beside static ones. Prints one JSON object.

use std::error::Error;
use std::time::{Duration, Instant};

use hostcheck_reference::HttpClient;
use hostcheck_reference::helper::{Boundaries, HeadersHelper, HelperCommand, Placement, Policy};
use reqwest::{Method, Request};
use serde_json::json;
use url::Url;
use wiremock::{Mock, MockServer, ResponseTemplate, matchers};

const PAIRS: usize = 20_000;
const FIRST_REQUESTS: usize = 1000;

#[tokio::main(flavor = "current_thread")]
async fn main() -> Result<(), Box<dyn Error>> {
    let server = MockServer::builder().disable_request_recording().start().await;
    let with_token = Mock::given(matchers::header("x-token", "abc"));
    with_token.respond_with(ResponseTemplate::new(200)).mount(&server).await;
    let (url, runs) = (server.uri().parse()?, tempfile::NamedTempFile::new()?);

    let line = format!(r#"echo >> {:?}; echo '{{"x-token":"abc"}}'"#, runs.path());
    let command = HelperCommand::shell(&line).ok_or("blank")?;
    let boundaries = Boundaries::new(Policy::Rotating, &url);
    let helper = HeadersHelper::admit(command, boundaries, Placement::UNRESTRICTED)?;
    let cached = HttpClient::new(&url)?.with_helper(helper);
    futures::future::try_join_all((0..FIRST_REQUESTS).map(|_| time(&cached, &url))).await?;

    let token = [("x-token".parse()?, "abc".parse()?)];
    let fixed = HttpClient::new(&url)?.with_headers(token.into_iter().collect());
    // The same burst gives both clients the same pool of connections.
    futures::future::try_join_all((0..FIRST_REQUESTS).map(|_| time(&fixed, &url))).await?;
    // In turns, so that a change in the machine's load meets both alike.
    let mut times = [Vec::new(), Vec::new()];
    for _ in 0..PAIRS {
        times[0].push(time(&fixed, &url).await?);
        times[1].push(time(&cached, &url).await?);
    }
    let [static_us, cached_us] = times.map(|mut times| {
        times.sort();
        times[PAIRS / 2].as_secs_f64() * 1e6
    });
    let helper_runs = std::fs::read_to_string(runs)?.lines().count();
    println!(
        "{}",
        json!({ "static_us": static_us, "cached_us": cached_us, "helper_runs": helper_runs })
    );
    Ok(())
}

async fn time(client: &HttpClient, url: &Url) -> Result<Duration, Box<dyn Error>> {
    let mut request = Request::new(Method::POST, url.clone());
    *request.body_mut() = Some("{}".into());
    let started = Instant::now();
    client.send(request).await?.error_for_status()?;
    Ok(started.elapsed())
}
