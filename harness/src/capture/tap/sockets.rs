//! The held system calls that name a socket's address.

use std::ffi::OsStr;
use std::io;
use std::net::{IpAddr, Ipv4Addr};
use std::os::unix::ffi::OsStrExt;
use std::path::{Path, PathBuf};

use super::Answer;
use super::caller::{Opened, Span, real_file};
use super::handler::Handler;
use crate::capture::network::{Address, Route};
use crate::capture::ports::Transport;

const MAX_ADDRESS_BYTES: u64 = size_of::<libc::sockaddr_storage>() as u64;
const MAX_MESSAGES: u64 = libc::UIO_MAXIOV as u64;

impl Handler<'_> {
    pub(super) fn bind(&mut self) -> io::Result<()> {
        let address = self.address_at((self.caller.argument(1), self.caller.argument(2)))?;
        address.into_iter().for_each(|address| self.tables.network.note_bind(address));
        Ok(())
    }

    pub(super) fn connect(&mut self) -> io::Result<Answer> {
        let at = (self.caller.argument(1), self.caller.argument(2));
        let Opened::Socket(socket) = self.caller.opened(0)? else { return Ok(Answer::Continue) };
        let Some(address) = self.address_at(at)? else { return Ok(Answer::Continue) };
        let (to, route) = self.tables.network.peer_at(address, socket);
        match to {
            Some(_) => self.tables.network.peers.insert(socket, (to, route)),
            None => self.tables.network.peers.remove(&socket),
        };
        Ok(self.follow(route, at, 0))
    }

    pub(super) fn send_to(&mut self) -> io::Result<Answer> {
        let [_, start, length, flags, address, address_length] = self.caller.call.data.args;
        self.send((address, address_length), vec![(start, length)], flags)
    }

    /// `header` is the address of a `msghdr`.
    pub(super) fn send_message(&mut self, header: u64, flags: u64) -> io::Result<Answer> {
        let [address, address_length, spans, count] = self.caller.words_at(header)?;
        let spans = self.caller.spans_at(spans, count)?;
        self.send((address, address_length), spans, flags)
    }

    /// If one message is swallowed, all are.
    pub(super) fn send_messages(&mut self) -> io::Result<Answer> {
        let [_, first, count, flags, ..] = self.caller.call.data.args;
        let (count, mut answer) = (u64::from(count as u32).min(MAX_MESSAGES), Answer::Continue);
        for index in 0..count {
            let header = first.wrapping_add(index * size_of::<libc::mmsghdr>() as u64);
            match self.send_message(header, flags)? {
                Answer::Continue => {}
                Answer::Return(size) => {
                    let sent = header + std::mem::offset_of!(libc::mmsghdr, msg_len) as u64;
                    self.caller.overwrite(sent, &(size as u32).to_ne_bytes())?;
                    answer = Answer::Return(count as i64);
                }
                refusal => return Ok(refusal),
            }
        }
        Ok(answer)
    }

    fn send(&mut self, at: Span, spans: Vec<Span>, flags: u64) -> io::Result<Answer> {
        let connects = flags as i32 & libc::MSG_FASTOPEN != 0;
        let address = self.address_at(at)?;
        // A stream that is connected ignores the address.
        let address = address
            .filter(|address| connects || !matches!(address, Address::Inet(_, Transport::Stream)));
        let Some(address) = address else { return self.write(|_| Ok(spans)) };
        let (to, route) = self.tables.network.peer_at(address, 0);
        let size = match to {
            Some(to) => self.record(self.recording.stream_to(to), &spans)?,
            None => 0,
        };
        Ok(self.follow(route, at, size))
    }

    /// `result` is what the call gives if it is swallowed.
    fn follow(&mut self, route: Route, (address, _): Span, result: i64) -> Answer {
        match route {
            Route::Pass => Answer::Continue,
            Route::Swallow => Answer::Return(result),
            Route::Refuse => Answer::Fail(libc::ECONNREFUSED),
            Route::Divert(port) if self.point_at_loopback(address, port).is_ok() => {
                Answer::Continue
            }
            Route::Divert(_) => {
                self.miss(hostcheck_reports::UnseenCause::UnreadableProcess);
                Answer::Fail(libc::ENETUNREACH)
            }
        }
    }

    /// Changes the address in the caller's memory, from where the kernel has yet to read it.
    fn point_at_loopback(&mut self, address: u64, port: u16) -> io::Result<()> {
        let mut family = [0; 2];
        self.caller.read(address, &mut family)?;
        let mut rest = Vec::from(port.to_be_bytes());
        if i32::from(u16::from_ne_bytes(family)) == libc::AF_INET6 {
            let no_flow_label = [0; 4];
            rest.extend(
                no_flow_label.into_iter().chain(Ipv4Addr::LOCALHOST.to_ipv6_mapped().octets()),
            );
        } else {
            rest.extend(Ipv4Addr::LOCALHOST.octets());
        }
        self.caller.overwrite(address + 2, &rest)
    }

    /// `None` for no address, and for one that leads to the kernel.
    fn address_at(&mut self, (start, length): Span) -> io::Result<Option<Address>> {
        let mut bytes = vec![0; u64::from(length as u32).min(MAX_ADDRESS_BYTES) as usize];
        if start == 0 || bytes.len() < 2 {
            return Ok(None);
        }
        self.caller.read(start, &mut bytes)?;
        let family = u16::from_ne_bytes([bytes[0], bytes[1]]);
        let ip = match family.into() {
            libc::AF_UNSPEC | libc::AF_NETLINK | libc::AF_ALG => return Ok(None),
            libc::AF_UNIX => {
                return self.socket_name(&bytes[2..]).map(|name| Some(Address::Unix(name)));
            }
            libc::AF_INET => {
                bytes.get(4..).and_then(<[u8]>::first_chunk::<4>).map(|&ip| IpAddr::from(ip))
            }
            libc::AF_INET6 => {
                bytes.get(8..).and_then(<[u8]>::first_chunk::<16>).map(|&ip| IpAddr::from(ip))
            }
            _ => return Ok(Some(Address::Other(family))),
        };
        let Some(ip) = ip else { return Ok(None) };
        Ok(Some(Address::Inet(
            (ip, u16::from_be_bytes([bytes[2], bytes[3]])).into(),
            self.transport()?,
        )))
    }

    fn socket_name(&self, bytes: &[u8]) -> io::Result<PathBuf> {
        if let [0, abstract_name @ ..] = bytes {
            return Ok(format!(
                "@{}",
                String::from_utf8_lossy(abstract_name).trim_end_matches('\0')
            )
            .into());
        }
        let text = bytes.split(|&byte| byte == 0).next().unwrap_or_default();
        let path = self.caller.absolute(Path::new(OsStr::from_bytes(text)), None)?;
        Ok(real_file(&path).unwrap_or(path))
    }

    fn transport(&self) -> io::Result<Transport> {
        let mut name = [0; 32];
        let size =
            rustix::fs::getxattr(self.caller.descriptor(0), "system.sockprotoname", &mut name)?;
        let is_tcp = name[..size].windows(3).any(|part| part == b"TCP");
        Ok(if is_tcp { Transport::Stream } else { Transport::Datagram })
    }
}
