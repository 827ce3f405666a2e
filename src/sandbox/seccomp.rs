//! The system-call filter. It is written out because `seccompiler` can neither report a call to a
//! supervisor nor refuse the x32 call numbers.

use libc::{BPF_ABS, BPF_JEQ, BPF_JGE, BPF_JMP, BPF_LD, BPF_RET, BPF_W, c_int, sock_filter};

#[cfg(target_arch = "x86_64")]
const ARCHITECTURE: u32 = 0xC000_003E;
#[cfg(target_arch = "aarch64")]
const ARCHITECTURE: u32 = 0xC000_00B7;
const FIRST_X32_CALL: u32 = 0x4000_0000;

/// Offsets in the kernel's `seccomp_data`.
const CALL_NUMBER: u32 = 0;
const CALL_ARCHITECTURE: u32 = 4;
const FIRST_ARGUMENT: u32 = 16;

/// `io_uring` opens sockets past this filter, and the kernel's key rings hold the user's secrets.
const ABSENT_CALLS: [libc::c_long; 4] =
    [libc::SYS_io_uring_setup, libc::SYS_add_key, libc::SYS_keyctl, libc::SYS_request_key];

/// What happens when a command asks for a socket.
#[derive(Clone, Copy)]
pub(super) enum Action {
    Allow,
    Refuse,
    /// The supervisor refuses it, and remembers that it did.
    Report,
}

pub(super) struct Filter(pub(super) Vec<sock_filter>);

impl Filter {
    /// A filter with an action for each named family of sockets, and one for all others.
    pub(super) fn new(families: &[(c_int, Action)], others: Action) -> Self {
        let absent = instruction(BPF_RET, libc::SECCOMP_RET_ERRNO | libc::ENOSYS.unsigned_abs());
        let mut program = vec![load(CALL_ARCHITECTURE), unless(ARCHITECTURE), absent];
        program.extend([load(CALL_NUMBER), when(BPF_JGE, FIRST_X32_CALL), absent]);
        for call in ABSENT_CALLS {
            program.extend([when(BPF_JEQ, number(call)), absent]);
        }
        program.extend([unless(number(libc::SYS_socket)), Action::Allow.verdict(), load(FIRST_ARGUMENT)]);
        for (family, action) in families {
            program.extend([when(BPF_JEQ, family.unsigned_abs()), action.verdict()]);
        }
        program.push(others.verdict());
        Self(program)
    }

    pub(super) fn to_bytes(&self) -> Vec<u8> {
        let bytes =
            |step: &sock_filter| [&step.code.to_ne_bytes()[..], &[step.jt, step.jf], &step.k.to_ne_bytes()].concat();
        self.0.iter().flat_map(bytes).collect()
    }
}

impl Action {
    fn verdict(self) -> sock_filter {
        let value = match self {
            Self::Allow => libc::SECCOMP_RET_ALLOW,
            Self::Refuse => libc::SECCOMP_RET_ERRNO | libc::EACCES.unsigned_abs(),
            Self::Report => libc::SECCOMP_RET_USER_NOTIF,
        };
        instruction(BPF_RET, value)
    }
}

fn number(call: libc::c_long) -> u32 {
    call.try_into().expect("call numbers are small")
}

fn instruction(code: u32, k: u32) -> sock_filter {
    sock_filter { code: code.try_into().expect("opcodes have 16 bits"), jt: 0, jf: 0, k }
}

fn load(offset: u32) -> sock_filter {
    instruction(BPF_LD | BPF_W | BPF_ABS, offset)
}

/// Runs the next instruction only if the comparison holds.
fn when(comparison: u32, value: u32) -> sock_filter {
    sock_filter { jf: 1, ..instruction(BPF_JMP | comparison, value) }
}

/// Runs the next instruction only if the loaded word is another.
fn unless(value: u32) -> sock_filter {
    sock_filter { jt: 1, ..instruction(BPF_JMP | BPF_JEQ, value) }
}
