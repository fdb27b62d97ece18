//! The seccomp filter, for what Landlock does not see.

use std::collections::BTreeMap;

use libc::{c_int, c_long};
use seccompiler::{
    BackendError, BpfProgram, SeccompAction, SeccompCmpArgLen, SeccompCmpOp, SeccompCondition,
    SeccompFilter, SeccompRule, TargetArch, sock_filter,
};

use crate::workspace::sandbox::Rules;

/// io_uring opens sockets without a system call, and the kernel's keyrings hold credentials.
const ALWAYS_REFUSED: &[c_long] =
    &[libc::SYS_io_uring_setup, libc::SYS_keyctl, libc::SYS_add_key, libc::SYS_request_key];

/// Landlock stops the other calls that change mounts. These could copy one, or make it writable.
const MOUNT_CHANGES: &[c_long] = &[
    libc::SYS_open_tree,
    libc::SYS_mount_setattr,
    libc::SYS_fspick,
    467, // open_tree_attr
];

/// Only read-only mounts can limit these by path. Without those they are all or nothing.
const METADATA_CHANGES: &[c_long] = &[
    libc::SYS_fchown,
    libc::SYS_fchownat,
    libc::SYS_utimensat,
    libc::SYS_setxattr,
    libc::SYS_lsetxattr,
    libc::SYS_fsetxattr,
    libc::SYS_removexattr,
    libc::SYS_lremovexattr,
    libc::SYS_fremovexattr,
    // Numbered alike on every architecture, and not yet named by `libc` on all of them.
    463, // setxattrat
    466, // removexattrat
    469, // file_setattr
];

#[cfg(target_arch = "x86_64")]
const OLD_METADATA_CHANGES: &[c_long] =
    &[libc::SYS_chown, libc::SYS_lchown, libc::SYS_utime, libc::SYS_utimes, libc::SYS_futimesat];
#[cfg(not(target_arch = "x86_64"))]
const OLD_METADATA_CHANGES: &[c_long] = &[];

/// Where those are refused, these seem to work and do nothing, since Git LFS gives up without them.
const MODE_CHANGES: &[c_long] = &[
    #[cfg(target_arch = "x86_64")]
    libc::SYS_chmod,
    libc::SYS_fchmod,
    libc::SYS_fchmodat,
    452, // fchmodat2
];

pub fn architecture() -> Result<TargetArch, BackendError> {
    std::env::consts::ARCH.try_into()
}

/// Where Landlock cannot tell an outside Unix socket from an inside one, both are refused.
pub fn filter(rules: &Rules, landlock_guards_unix: bool) -> Result<BpfProgram, BackendError> {
    let mut outright = [ALWAYS_REFUSED, MOUNT_CHANGES].concat();
    let mut ignored: &[c_long] = &[];
    if rules.read_only && !rules.is_isolated {
        ignored = MODE_CHANGES;
        outright.extend(METADATA_CHANGES.iter().chain(OLD_METADATA_CHANGES));
    }
    // A call with no rules is refused whatever its arguments.
    let mut refused: BTreeMap<_, _> = outright.into_iter().map(|call| (call, vec![])).collect();

    let mut families = Vec::new();
    let has_loopback = rules.is_isolated && !rules.read_only;
    if rules.network || has_loopback {
        families.extend([libc::AF_INET, libc::AF_INET6, libc::AF_NETLINK]);
    }
    let mut pairs = other_than(&[libc::AF_UNIX])?;
    if landlock_guards_unix {
        families.push(libc::AF_UNIX);
    } else {
        // A datagram pair can send to any address. The mask also catches `SOCK_RAW`, its alias.
        pairs.push(when(1, SeccompCmpOp::MaskedEq(0xe), libc::SOCK_DGRAM)?);
    }
    refused.insert(libc::SYS_socket, other_than(&families)?);
    refused.insert(libc::SYS_socketpair, pairs);
    let typing_into_a_terminal = when(1, SeccompCmpOp::Eq, libc::TIOCSTI as c_int)?;
    refused.insert(libc::SYS_ioctl, vec![typing_into_a_terminal]);

    let refusal = SeccompAction::Errno(libc::EPERM as u32);
    let filter = SeccompFilter::new(refused, SeccompAction::Allow, refusal, architecture()?)?;
    Ok([refuse_x32(), ignore(ignored), filter.try_into()?].concat())
}

fn when(argument: u8, test: SeccompCmpOp, value: c_int) -> Result<SeccompRule, BackendError> {
    let condition = SeccompCondition::new(argument, SeccompCmpArgLen::Dword, test, value as u64)?;
    SeccompRule::new(vec![condition])
}

/// Rules that match a socket of any family but these.
fn other_than(families: &[c_int]) -> Result<Vec<SeccompRule>, BackendError> {
    if families.is_empty() {
        return Ok(Vec::new());
    }
    let differs = |&family: &c_int| {
        SeccompCondition::new(0, SeccompCmpArgLen::Dword, SeccompCmpOp::Ne, family as u64)
    };
    let conditions = families.iter().map(differs).collect::<Result<_, _>>()?;
    Ok(vec![SeccompRule::new(conditions)?])
}

/// x32 offers every call again under a higher number, and passes for x86-64.
fn refuse_x32() -> BpfProgram {
    answer_if(libc::BPF_JGE, 0x4000_0000, libc::ENOSYS).to_vec()
}

fn ignore(calls: &[c_long]) -> BpfProgram {
    calls.iter().flat_map(|call| answer_if(libc::BPF_JEQ, *call as u32, 0)).collect()
}

/// Ends a call with `error`, without making it, if its number compares so with `number`.
fn answer_if(comparison: u32, number: u32, error: c_int) -> [sock_filter; 3] {
    use libc::{BPF_ABS, BPF_JMP, BPF_LD, BPF_RET, BPF_W};
    let step = |code: u32, k, skip_if_false| sock_filter {
        code: code as u16,
        jt: 0,
        jf: skip_if_false,
        k,
    };
    [
        step(BPF_LD | BPF_W | BPF_ABS, 0, 0),
        step(BPF_JMP | comparison, number, 1),
        step(BPF_RET, libc::SECCOMP_RET_ERRNO | error as u32, 0),
    ]
}
