//! The seccomp filters. A call that is not listed fails as if the kernel lacked it, so a new way to
//! reach the network or another process is closed before anyone has heard of it.

use std::{collections::BTreeMap, error::Error};

use libc::*;
use seccompiler::{
    BackendError, BpfProgram, SeccompAction, SeccompCmpArgLen, SeccompCmpOp, SeccompCondition, SeccompFilter,
    SeccompRule, TargetArch,
};

/// These act on the caller, its descriptors, its children, or a path that Landlock checks.
#[rustfmt::skip]
const ALLOWED: &[c_long] = &[
    SYS_read, SYS_readv, SYS_pread64, SYS_preadv, SYS_preadv2, SYS_write, SYS_writev, SYS_pwrite64, SYS_pwritev,
    SYS_pwritev2, SYS_lseek, SYS_copy_file_range, SYS_close, SYS_close_range, SYS_dup, SYS_dup3, SYS_pipe2,
    SYS_fsync, SYS_fdatasync, SYS_flock, SYS_ftruncate, SYS_truncate, SYS_openat, SYS_openat2, SYS_getdents64,
    SYS_fstat, SYS_newfstatat, SYS_statx, SYS_statfs, SYS_fstatfs, SYS_faccessat, SYS_faccessat2, SYS_readlinkat,
    SYS_getcwd, SYS_chdir, SYS_fchdir, SYS_unlinkat, SYS_renameat2, SYS_linkat, SYS_symlinkat, SYS_mknodat,

    SYS_brk, SYS_mmap, SYS_munmap, SYS_mremap, SYS_mprotect, SYS_madvise, SYS_msync, SYS_mincore, SYS_membarrier,

    SYS_ppoll, SYS_pselect6, SYS_epoll_create1, SYS_epoll_ctl, SYS_epoll_pwait, SYS_eventfd2, SYS_signalfd4,
    SYS_timerfd_create, SYS_timerfd_settime, SYS_timerfd_gettime, SYS_futex, SYS_set_robust_list, SYS_rseq,
    SYS_sendto, SYS_recvfrom, SYS_sendmsg, SYS_recvmsg, SYS_shutdown, SYS_getsockname, SYS_getpeername,
    SYS_getsockopt, SYS_setsockopt,

    SYS_execve, SYS_execveat, SYS_exit, SYS_exit_group, SYS_wait4, SYS_waitid, SYS_set_tid_address, SYS_prctl,
    SYS_restart_syscall, SYS_rt_sigaction, SYS_rt_sigprocmask, SYS_rt_sigreturn, SYS_rt_sigsuspend,
    SYS_rt_sigpending, SYS_rt_sigtimedwait, SYS_sigaltstack, SYS_sched_yield, SYS_sched_getaffinity,
    SYS_sched_getparam, SYS_sched_getscheduler, SYS_getpriority, SYS_getcpu, SYS_capget,

    SYS_getpid, SYS_getppid, SYS_gettid, SYS_getpgid, SYS_getsid, SYS_getuid, SYS_geteuid, SYS_getgid, SYS_getegid,
    SYS_getresuid, SYS_getresgid, SYS_getgroups, SYS_getrusage, SYS_times, SYS_sysinfo, SYS_uname, SYS_getrandom,

    SYS_clock_gettime, SYS_clock_getres, SYS_clock_nanosleep, SYS_nanosleep, SYS_gettimeofday, SYS_getitimer,
    SYS_setitimer, SYS_timer_create, SYS_timer_settime, SYS_timer_gettime, SYS_timer_getoverrun, SYS_timer_delete,
];

#[cfg(target_arch = "x86_64")]
#[rustfmt::skip]
const ALLOWED_HERE: &[c_long] = &[
    SYS_open, SYS_creat, SYS_stat, SYS_lstat, SYS_access, SYS_readlink, SYS_getdents, SYS_unlink, SYS_rmdir,
    SYS_rename, SYS_renameat, SYS_link, SYS_symlink, SYS_mknod, SYS_dup2, SYS_pipe, SYS_poll, SYS_select,
    SYS_epoll_create, SYS_epoll_wait, SYS_eventfd, SYS_fork, SYS_vfork, SYS_arch_prctl, SYS_getpgrp,
    SYS_getrlimit, SYS_pause, SYS_alarm, SYS_time,
];
/// `renameat`, which libc does not name on every architecture.
#[cfg(not(target_arch = "x86_64"))]
const ALLOWED_HERE: &[c_long] = &[38];

/// Landlock does not govern these, so they could change a file that was not granted, or write material
/// into its attributes. They succeed and do nothing, because `cp -p`, `sed -i` and `tar` insist on them.
#[rustfmt::skip]
const IGNORED: &[c_long] = &[
    SYS_fchmod, SYS_fchmodat, SYS_fchown, SYS_fchownat, SYS_utimensat, SYS_setxattr, SYS_lsetxattr, SYS_fsetxattr,
    SYS_removexattr, SYS_lremovexattr, SYS_fremovexattr,
];
#[cfg(target_arch = "x86_64")]
const IGNORED_HERE: &[c_long] = &[SYS_chmod, SYS_chown, SYS_lchown, SYS_utime, SYS_utimes, SYS_futimesat];
#[cfg(not(target_arch = "x86_64"))]
const IGNORED_HERE: &[c_long] = &[];

/// Left out like any other, but with an error that a person or a model understands. A process that
/// left its group would outlive the call.
const FORBIDDEN: &[c_long] = &[SYS_socket, SYS_connect, SYS_bind, SYS_setsid, SYS_setpgid];
/// As on a file system without extended attributes, which programs expect to meet.
const UNSUPPORTED: &[c_long] =
    &[SYS_getxattr, SYS_lgetxattr, SYS_fgetxattr, SYS_listxattr, SYS_llistxattr, SYS_flistxattr];

const SIGNALS: &[c_long] = &[SYS_kill, SYS_tkill, SYS_tgkill];

type Rules = BTreeMap<c_long, Vec<SeccompRule>>;

pub fn restrict(landlock_scopes_signals: bool) -> Result<(), Box<dyn Error>> {
    let arch = TargetArch::try_from(std::env::consts::ARCH)?;
    let apply = |rules, listed, otherwise| -> Result<(), Box<dyn Error>> {
        let program = BpfProgram::try_from(SeccompFilter::new(rules, otherwise, listed, arch)?)?;
        Ok(seccompiler::apply_filter(&program)?)
    };
    let fail = |errno: c_int| SeccompAction::Errno(errno.unsigned_abs());
    apply(always(&[IGNORED, IGNORED_HERE]), fail(0), SeccompAction::Allow)?;
    apply(always(&[FORBIDDEN]), fail(EPERM), SeccompAction::Allow)?;
    apply(always(&[UNSUPPORTED]), fail(EOPNOTSUPP), SeccompAction::Allow)?;

    // Where two filters both answer with an error, the later one's is returned, so this one passes what
    // those above have answered.
    let mut rules = always(&[ALLOWED, ALLOWED_HERE, IGNORED, IGNORED_HERE, FORBIDDEN, UNSUPPORTED]);
    rules.extend(conditional(landlock_scopes_signals)?);
    apply(rules, SeccompAction::Allow, fail(ENOSYS))
}

fn always(lists: &[&[c_long]]) -> Rules {
    lists.concat().into_iter().map(|call| (call, Vec::new())).collect()
}

fn conditional(landlock_scopes_signals: bool) -> Result<Rules, BackendError> {
    use SeccompCmpOp::{Eq, MaskedEq, Ne};
    let all = |conditions: &[(u8, SeccompCmpOp, c_int)]| {
        let conditions = conditions.iter().map(|(argument, comparison, value)| {
            SeccompCondition::new(
                *argument,
                SeccompCmpArgLen::Dword,
                comparison.clone(),
                value.cast_unsigned().into(),
            )
        });
        SeccompRule::new(conditions.collect::<Result<_, _>>()?)
    };
    let bits = |mask: c_int| MaskedEq(mask.cast_unsigned().into());
    let namespaces = CLONE_NEWUSER
        | CLONE_NEWNS
        | CLONE_NEWPID
        | CLONE_NEWNET
        | CLONE_NEWIPC
        | CLONE_NEWUTS
        | CLONE_NEWCGROUP;
    let requests = [TCGETS, TIOCGWINSZ, TIOCGPGRP, FIONREAD, FIONBIO, FIOCLEX, FIONCLEX];

    let mut rules = Rules::from([
        (SYS_clone, vec![all(&[(0, bits(namespaces), 0)])?]),
        // A datagram socket could send to any named socket on the machine.
        (SYS_socketpair, vec![all(&[(0, Eq, AF_UNIX), (1, bits(0xf), SOCK_STREAM)])?]),
        (SYS_prlimit64, vec![all(&[(0, Eq, 0)])?]),
        (
            SYS_ioctl,
            requests.iter().map(|request| all(&[(1, Eq, *request as c_int)])).collect::<Result<_, _>>()?,
        ),
        // An owner is sent signals, and a lease stalls whoever else opens the file.
        (SYS_fcntl, vec![all(&[(1, Ne, F_SETOWN), (1, Ne, F_SETOWN_EX), (1, Ne, F_SETLEASE)])?]),
        // The supervisor must be able to measure and remove every folder.
        (SYS_mkdirat, vec![all(&[(2, bits(0o700), 0o700)])?]),
        #[cfg(target_arch = "x86_64")]
        (SYS_mkdir, vec![all(&[(1, bits(0o700), 0o700)])?]),
        (SYS_umask, vec![all(&[(0, bits(0o700), 0)])?]),
    ]);
    if landlock_scopes_signals {
        rules.extend(always(&[SIGNALS]));
    }
    Ok(rules)
}

const F_SETOWN_EX: c_int = 15;
