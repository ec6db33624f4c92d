//! The process that stays outside the sandbox, measures the tree and ends it.

use std::{
    fs::{self, File},
    io::{self, Read, Write},
    os::{fd::AsFd, unix::fs::MetadataExt},
    path::Path,
    process::Stdio,
    sync::mpsc,
    thread,
    time::{Duration, Instant},
};

use rustix::{
    io::Errno,
    process::{Pid, Signal, WaitOptions, WaitStatus, kill_process_group, wait},
};

use crate::{
    Ending, Limit,
    os::{self, Census},
    plan::{Plan, Stage},
};

const TICK: Duration = Duration::from_millis(25);
/// The scratch folder takes longer to measure than the processes do.
const TICKS_PER_DISK_CHECK: u64 = 8;
/// What an empty file or folder counts as, so that their number is bounded too.
const BLOCK: u64 = 4096;

pub fn run(plan: &Plan) -> io::Result<()> {
    os::become_supervisor()?;
    let mut lifeline = File::from(io::stderr().as_fd().try_clone_to_owned()?);
    let mut parent = lifeline.try_clone()?;
    let leader = Pid::from_child(&plan.command(Stage::Inmate)?.stderr(Stdio::null()).spawn()?);

    let (ended, endings) = mpsc::channel();
    let abandoned = ended.clone();
    thread::spawn(move || {
        let _: io::Result<usize> = parent.read(&mut [0]);
        abandoned.send(Ending::Signalled(Signal::KILL.as_raw()))
    });
    let reaper = thread::spawn(move || reap(leader, &ended));

    let ending = watch(plan, leader, &endings);
    // No process can leave the group, and one that is forking does not escape the signal.
    let _: Result<(), Errno> = kill_process_group(leader, Signal::KILL);
    let _: thread::Result<()> = reaper.join();
    let _: io::Result<()> = fs::remove_dir_all(&plan.scratch);
    lifeline.write_all(&serde_json::to_vec(&ending)?)
}

/// Returns when no descendant is left.
fn reap(leader: Pid, ended: &mpsc::Sender<Ending>) {
    loop {
        match wait(WaitOptions::empty()) {
            Ok(Some((pid, status))) if pid == leader => _ = ended.send(ending(status)),
            Ok(_) | Err(Errno::INTR) => {}
            Err(_) => return,
        }
    }
}

fn ending(status: WaitStatus) -> Ending {
    match status.terminating_signal() {
        Some(signal) if signal == Signal::XFSZ.as_raw() => Ending::Exceeded(Limit::Disk),
        Some(signal) => Ending::Signalled(signal),
        None => Ending::Exited(status.exit_status().unwrap_or(1)),
    }
}

fn watch(plan: &Plan, leader: Pid, endings: &mpsc::Receiver<Ending>) -> Ending {
    let (limits, started) = (&plan.limits, Instant::now());
    let mut census = Census::new(leader);
    let mut ticks = 0_u64;
    loop {
        if let Ok(ending) = endings.recv_timeout(TICK) {
            return ending;
        }
        ticks += 1;
        let (tasks, memory) = census.tasks_and_memory();
        return Ending::Exceeded(if limits.time.is_some_and(|time| started.elapsed() > time) {
            Limit::Time
        } else if tasks > limits.tasks {
            Limit::Tasks
        } else if memory > limits.memory {
            Limit::Memory
        } else if ticks.is_multiple_of(TICKS_PER_DISK_CHECK) && !fits(&plan.scratch, limits.disk) {
            Limit::Disk
        } else {
            continue;
        });
    }
}

/// A folder that cannot be measured does not fit.
fn fits(root: &Path, limit: u64) -> bool {
    let (mut folders, mut bytes) = (vec![root.to_owned()], 0);
    while let Some(folder) = folders.pop() {
        let entries = match fs::read_dir(folder) {
            Ok(entries) => entries,
            Err(error) if matches!(error.kind(), io::ErrorKind::NotFound | io::ErrorKind::NotADirectory) => {
                continue;
            }
            Err(_) => return false,
        };
        for entry in entries.flatten() {
            let Ok(metadata) = entry.metadata() else { continue };
            bytes += (metadata.blocks() * 512).max(BLOCK);
            if bytes > limit {
                return false;
            }
            if metadata.is_dir() {
                folders.push(entry.path());
            }
        }
    }
    true
}
