//! Starts the broker under the restrictions that containers and service managers impose.

use std::{
    fs::{self, File, Permissions},
    io,
    os::{
        fd::AsRawFd,
        unix::{
            fs::{MetadataExt, PermissionsExt},
            process::CommandExt,
        },
    },
    process::Command,
    sync::LazyLock,
};

use libc::{BPF_ABS, BPF_JEQ, BPF_JMP, BPF_K, BPF_LD, BPF_RET, BPF_W, sock_filter, sock_fprog};
use rlimit::Resource;

use crate::common::{Home, PROGRAM};

const NOBODY: u32 = 65534;

/// Root is exempt from permissions and from the limit on locked memory, so it runs the broker as nobody.
pub fn serve_unprivileged(home: &Home) -> Command {
    // That user may have no way into the build directory, but can run a file that is already open.
    static OPEN_PROGRAM: LazyLock<File> = LazyLock::new(|| File::open(PROGRAM).unwrap());

    let is_root = fs::metadata(home.config()).unwrap().uid() == 0;
    if !is_root {
        return home.serve();
    }
    fs::set_permissions(home.folder.path(), Permissions::from_mode(0o777)).unwrap();
    fs::set_permissions(home.config(), Permissions::from_mode(0o644)).unwrap();
    let mut command = home.serve_with(&format!("/proc/self/fd/{}", OPEN_PROGRAM.as_raw_fd()));
    command.uid(NOBODY).gid(NOBODY);
    command
}

pub fn limit(command: &mut Command, resource: Resource, amount: u64) -> &mut Command {
    // SAFETY: the closure makes one system call and allocates nothing.
    unsafe { command.pre_exec(move || resource.set(amount, amount)) }
}

/// Does what Docker's default seccomp profile does.
pub fn deny_io_uring(command: &mut Command) -> &mut Command {
    let step = |code: u32, k: u32, skip_if_false: u8| sock_filter { code: code as u16, jt: 0, jf: skip_if_false, k };
    let mut steps = [
        step(BPF_LD | BPF_W | BPF_ABS, std::mem::offset_of!(libc::seccomp_data, nr) as u32, 0),
        step(BPF_JMP | BPF_JEQ | BPF_K, libc::SYS_io_uring_setup as u32, 1),
        step(BPF_RET | BPF_K, libc::SECCOMP_RET_ERRNO | libc::EPERM as u32, 0),
        step(BPF_RET | BPF_K, libc::SECCOMP_RET_ALLOW, 0),
    ];
    // SAFETY: the closure allocates nothing, and the filter outlives the call that copies it.
    unsafe {
        command.pre_exec(move || {
            let filter = sock_fprog { len: steps.len() as u16, filter: steps.as_mut_ptr() };
            let is_installed = libc::prctl(libc::PR_SET_NO_NEW_PRIVS, 1_u64, 0_u64, 0_u64, 0_u64) == 0
                && libc::prctl(libc::PR_SET_SECCOMP, u64::from(libc::SECCOMP_MODE_FILTER), &raw const filter) == 0;
            if is_installed { Ok(()) } else { Err(io::Error::last_os_error()) }
        })
    }
}
