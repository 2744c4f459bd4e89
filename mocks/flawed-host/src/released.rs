//! The adapter trait of release 0.1.0, in terms of its successor.

#![allow(deprecated)]

use hostcheck_protocol::{Adapter, Reply, Request, current};

use crate::FlawedHost;

impl Adapter for FlawedHost {
    async fn handle(&self, request: Request) -> anyhow::Result<Reply> {
        let mut reply = current::Adapter::handle(self, request.into()).await?;
        if let Some(hello) = &mut reply.hello {
            hello.profiles.remove(&current::Profile::Static);
        }
        Ok(serde_json::from_value(serde_json::json!(reply))?)
    }
}
