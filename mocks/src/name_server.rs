//! A name server that knows every name.

use std::io;
use std::net::{Ipv4Addr, SocketAddr};
use std::sync::Arc;

use parking_lot::Mutex;
use tokio::net::UdpSocket;
use tokio_util::task::AbortOnDropHandle;

/// RFC 5737 keeps 192.0.2.0/24 for examples, so it leads nowhere by itself.
const NETWORK: [u8; 3] = [192, 0, 2];
/// Any later name shares the address after theirs.
const MAX_NAMES: usize = 253;
const HEADER_BYTES: usize = 12;

/// Gives each name an IPv4 address of its own, so that a connection tells which name it is for.
pub struct NameServer {
    pub address: SocketAddr,
    names: Arc<Mutex<Vec<String>>>,
    _task: AbortOnDropHandle<()>,
}

impl NameServer {
    /// Call it inside a runtime.
    pub fn start() -> io::Result<Self> {
        let socket = std::net::UdpSocket::bind("127.0.0.1:0")?;
        socket.set_nonblocking(true)?;
        let (address, socket) = (socket.local_addr()?, UdpSocket::from_std(socket)?);
        let names = Arc::<Mutex<Vec<String>>>::default();
        let known = names.clone();
        let task = tokio::spawn(async move {
            let mut query = [0; 512];
            while let Ok((size, asker)) = socket.recv_from(&mut query).await {
                let answer = answer_to(&query[..size], &mut known.lock());
                if let Some(answer) = answer {
                    let _ = socket.send_to(&answer, asker).await;
                }
            }
        });
        Ok(Self { address, names, _task: AbortOnDropHandle::new(task) })
    }

    pub fn name_of(&self, address: Ipv4Addr) -> Option<String> {
        let [network @ .., number] = address.octets();
        let index = usize::from(number.checked_sub(1).filter(|_| network == NETWORK)?);
        self.names.lock().get(index).cloned()
    }
}

/// RFC 1035, section 4.1.
fn answer_to(query: &[u8], names: &mut Vec<String>) -> Option<Vec<u8>> {
    let (mut labels, mut end) = (Vec::new(), HEADER_BYTES);
    while let length @ 1.. = usize::from(*query.get(end)?) {
        labels.push(String::from_utf8_lossy(query.get(end + 1..=end + length)?).to_lowercase());
        end += 1 + length;
    }
    let question = query.get(HEADER_BYTES..end + 5)?;
    let wants_ipv4 = question.ends_with(&[0, 1, 0, 1]);
    let flags_and_counts = [0x81, 0x80, 0, 1, 0, wants_ipv4.into(), 0, 0, 0, 0];
    let mut answer = [&query[..2], &flags_and_counts, question].concat();
    if wants_ipv4 {
        let name = labels.join(".");
        let index = names.iter().position(|known| *known == name).unwrap_or(names.len());
        if index == names.len() && index < MAX_NAMES {
            names.push(name);
        }
        let same_name_type_class_lifetime_length = [0xc0, 12, 0, 1, 0, 1, 0, 0, 0, 60, 0, 4];
        answer.extend(same_name_type_class_lifetime_length);
        answer.extend(NETWORK.into_iter().chain([index as u8 + 1]));
    }
    Some(answer)
}
