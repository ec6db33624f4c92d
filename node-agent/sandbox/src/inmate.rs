//! The process that confines itself and becomes the program.

use std::{
    fs::File,
    io::{self, IoSliceMut, Write},
    mem::MaybeUninit,
    os::unix::process::CommandExt,
    process::Command,
};

use rustix::{
    io::{FdFlags, fcntl_setfd},
    net::{RecvAncillaryBuffer, RecvAncillaryMessage, RecvFlags, recvmsg},
    process::{Resource, Rlimit, getrlimit, nice, setrlimit},
};

use crate::{
    Helper, os,
    plan::{CONFINED, Plan, Target},
};

const OPEN_FILES: u64 = 1024;
/// Address space that runtimes and allocators map without using it. The kernel refuses what is past
/// the limit plus this; the supervisor holds the tree to the limit itself.
const UNUSED_MEMORY: u64 = 2 << 30;
/// The node and the supervisor come first for the processor, by three to one. Any more would have a busy
/// node run its programs into their time limits.
const NICENESS: i32 = 5;

/// Returns the exit code, unless the program took this process over.
pub fn run(plan: &Plan, helpers: &[Helper]) -> io::Result<i32> {
    let [stdin, stdout, mut stderr, mut start] = receive()?;
    let refusal = match (confine(plan), &plan.target) {
        (Err(reason), _) => reason,
        (Ok(()), Target::Program(program)) => {
            start.write_all(CONFINED.as_bytes())?;
            let mut command = Command::new(program);
            command.args(&plan.args).env_clear().envs(&plan.env).current_dir(&plan.directory);
            let error = command.stdin(stdin).stdout(stdout).stderr(stderr).exec();
            format!("{program} could not be started: {error}")
        }
        (Ok(()), Target::Helper(name)) => match helpers.iter().find(|helper| helper.name == name) {
            None => format!("this binary has no helper named {name}"),
            Some(helper) => {
                std::env::set_current_dir(&plan.directory)?;
                start.write_all(CONFINED.as_bytes())?;
                drop(start);
                let Err(error) = (helper.main)(&plan.args, stdin, stdout) else { return Ok(0) };
                return stderr.write_all(error.as_bytes()).map(|()| 1);
            }
        },
    };
    start.write_all(refusal.as_bytes()).map(|()| 1)
}

/// Standard input, output and error, and the pipe on which the parent awaits the start.
fn receive() -> io::Result<[File; 4]> {
    let mut space = [MaybeUninit::uninit(); rustix::cmsg_space!(ScmRights(4))];
    let mut control = RecvAncillaryBuffer::new(&mut space);
    recvmsg(io::stdin(), &mut [IoSliceMut::new(&mut [0])], &mut control, RecvFlags::empty())?;
    let mut files = Vec::new();
    if let Some(RecvAncillaryMessage::ScmRights(descriptors)) = control.drain().next() {
        for descriptor in descriptors {
            fcntl_setfd(&descriptor, FdFlags::CLOEXEC)?;
            files.push(File::from(descriptor));
        }
    }
    files.try_into().map_err(|_| io::ErrorKind::InvalidData.into())
}

fn confine(plan: &Plan) -> Result<(), String> {
    limit(plan).map_err(|error| format!("the sandbox's limits could not be set: {error}"))?;
    match (os::check(), &plan.target) {
        (Ok(()), _) => os::confine(plan).map_err(|error| format!("the sandbox could not be set up: {error}")),
        (Err(_), Target::Helper(_)) => Ok(()),
        (Err(reason), Target::Program(_)) => Err(reason),
    }
}

fn limit(plan: &Plan) -> io::Result<()> {
    let lower = |resource, wanted: u64| {
        let value = Some(getrlimit(resource).maximum.map_or(wanted, |maximum| maximum.min(wanted)));
        setrlimit(resource, Rlimit { current: value, maximum: value })
    };
    lower(Resource::Core, 0)?;
    lower(Resource::Nofile, OPEN_FILES)?;
    lower(Resource::Fsize, plan.limits.disk)?;
    // macOS counts mappings differently, and refuses a limit below what is mapped already.
    if cfg!(target_os = "linux") {
        lower(Resource::Data, plan.limits.memory.saturating_add(UNUSED_MEMORY))?;
    }
    nice(NICENESS)?;
    Ok(())
}
