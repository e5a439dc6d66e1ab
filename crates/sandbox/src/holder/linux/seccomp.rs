//! System calls that are denied, because neither mounts nor Landlock cover them.

use std::collections::BTreeMap;

use libc::{AF_INET, AF_INET6, AF_NETLINK, AF_UNIX, c_int, c_long};
use seccompiler::SeccompCmpOp::{self, Eq, MaskedEq, Ne};
use seccompiler::{
    BpfProgram, SeccompAction, SeccompCmpArgLen, SeccompCondition, SeccompFilter, SeccompRule,
};

use crate::Result;
use crate::error::Context;

/// The bits of a socket's type that are not flags.
const TYPE: u64 = 0xf;
/// On x86-64, each call has a second number with this bit set.
const X32: c_long = 0x4000_0000;

/// An argument's position, a comparison and a value.
type Condition = (u8, SeccompCmpOp, c_int);
/// A call, denied when all the conditions hold.
type Denial = (c_long, Vec<Condition>);

/// The user's keyrings; io_uring, which makes sockets unseen by these filters;
/// and socket families such as vsock, which no network namespace holds.
pub fn deny_side_doors() -> Result<()> {
    let calls = [libc::SYS_add_key, libc::SYS_keyctl, libc::SYS_request_key, libc::SYS_io_uring_setup];
    let other_family = [AF_UNIX, AF_INET, AF_INET6, AF_NETLINK].map(|family| (0, Ne, family)).into();
    deny(calls.map(|call| (call, Vec::new())).into_iter().chain([(libc::SYS_socket, other_family)]))
}

pub fn deny_network() -> Result<()> {
    deny([AF_INET, AF_INET6].map(|family| (libc::SYS_socket, vec![(0, Eq, family)])))
}

/// Leaves only what Landlock's port rules see: plain TCP, connected by `connect`.
pub fn deny_network_but_tcp() -> Result<()> {
    let mut denials = Vec::new();
    for family in [AF_INET, AF_INET6] {
        let other_types = (0..=TYPE as c_int).filter(|kind| *kind != libc::SOCK_STREAM);
        denials.extend(
            other_types.map(|kind| (libc::SYS_socket, vec![(0, Eq, family), (1, MaskedEq(TYPE), kind)])),
        );
        denials.push((libc::SYS_socket, vec![(0, Eq, family), (2, Ne, 0), (2, Ne, libc::IPPROTO_TCP)]));
    }
    for (call, flags) in [(libc::SYS_sendto, 3), (libc::SYS_sendmsg, 2), (libc::SYS_sendmmsg, 3)] {
        denials.push((call, vec![(flags, MaskedEq(libc::MSG_FASTOPEN as u64), libc::MSG_FASTOPEN)]));
    }
    // Without `bind`, which Landlock denies, this would take a free port on every address.
    denials.push((libc::SYS_listen, Vec::new()));
    deny(denials)
}

/// Connected pairs stay, which programs use as pipes. A datagram pair could still send to any address.
pub fn deny_unix_sockets() -> Result<()> {
    let pairs = [libc::SOCK_DGRAM, libc::SOCK_RAW]
        .map(|kind| (libc::SYS_socketpair, vec![(1, MaskedEq(TYPE), kind)]));
    deny(pairs.into_iter().chain([(libc::SYS_socket, vec![(0, Eq, AF_UNIX)])]))
}

/// Also sets `no_new_privs`.
fn deny(denials: impl IntoIterator<Item = Denial>) -> Result<()> {
    let apply = || -> std::result::Result<(), seccompiler::Error> {
        let mut rules = BTreeMap::<i64, Vec<SeccompRule>>::new();
        for (call, conditions) in denials {
            let condition = |(position, comparison, value): Condition| {
                SeccompCondition::new(position, SeccompCmpArgLen::Dword, comparison, value as u64)
            };
            let conditions: Vec<_> =
                conditions.into_iter().map(condition).collect::<std::result::Result<_, _>>()?;
            let rule = (!conditions.is_empty()).then(|| SeccompRule::new(conditions)).transpose()?;
            for number in [call].into_iter().chain(cfg!(target_arch = "x86_64").then_some(call | X32)) {
                rules.entry(number).or_default().extend(rule.clone());
            }
        }
        let denied = SeccompAction::Errno(libc::EPERM as u32);
        let filter =
            SeccompFilter::new(rules, SeccompAction::Allow, denied, std::env::consts::ARCH.try_into()?)?;
        seccompiler::apply_filter(&BpfProgram::try_from(filter)?)
    };
    apply().cannot("filter system calls")
}
