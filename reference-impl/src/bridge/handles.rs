//! Values that the host must hand back exactly, such as a cursor. Masking would spoil one that holds a
//! secret, so the host gets a handle in its place.

use std::collections::VecDeque;

use secrecy::{ExposeSecret, SecretString};
use serde_json::value::{RawValue, to_raw_value};

use super::message::Message;
use crate::masking::Mask;

const IN_RESULTS: [&str; 2] = ["requestState", "nextCursor"];
const IN_REQUESTS: [&str; 2] = ["requestState", "cursor"];
const MOST_KEPT: usize = 1024;

/// Each handle with the JSON that it stands for. The newest is first.
#[derive(Default)]
pub(super) struct Handles {
    kept: VecDeque<(String, SecretString)>,
    made: u64,
}

impl Handles {
    pub fn put_into(&mut self, answer: &mut Message, mask: &Mask) {
        for key in IN_RESULTS {
            if !answer.seen["result"][key]
                .as_str()
                .is_some_and(|value| mask.finds_in(&value.replace("\\/", "/")))
            {
                continue;
            }
            self.made += 1;
            let handle = format!("hostcheck-bridge-{}-{}", std::process::id(), self.made);
            answer.edit(&["result"], |result| {
                let raw = to_raw_value(&handle).expect("a string is JSON");
                if let Some(value) = result.insert(key.into(), raw) {
                    self.kept.push_front((handle, value.get().into()));
                }
            });
        }
        self.kept.truncate(MOST_KEPT);
    }

    pub fn take_out_of(&self, request: &mut Message) {
        for key in IN_REQUESTS {
            let known =
                self.kept.iter().find(|(handle, _)| request.seen["params"][key] == **handle);
            if let Some(Ok(value)) =
                known.map(|(_, value)| RawValue::from_string(value.expose_secret().into()))
            {
                request.edit(&["params"], |params| _ = params.insert(key.into(), value));
            }
        }
    }
}
