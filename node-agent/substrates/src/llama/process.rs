//! A child process that does not outlive aedile, even when aedile is killed.

use std::{
    io,
    process::{ExitStatus, Stdio},
    time::Duration,
};

use rustix::process::{Pid, Signal, kill_process};
use tokio::{
    io::AsyncReadExt,
    process::{Child, ChildStderr, Command},
    time::timeout,
};
use tokio_util::task::AbortOnDropHandle;

/// Leads the child's process group. Only aedile holds the pipe that it reads, so the read ends when aedile
/// does, and it kills the group. The kernel's parent-death signal would need unsafe code, and Linux.
const WATCHDOG: &str = "read -r _; kill -s KILL 0";
const GRACE: Duration = Duration::from_secs(5);
const TAIL_BYTES: usize = 1024;

pub(super) struct Process {
    child: Child,
    /// Dropping it closes the pipe.
    _watchdog: Child,
    stderr: AbortOnDropHandle<String>,
}

impl Process {
    pub fn spawn(command: &mut Command) -> io::Result<Self> {
        let watchdog = Command::new("/bin/sh")
            .args(["-c", WATCHDOG])
            .process_group(0)
            .stdin(Stdio::piped())
            .stdout(Stdio::null())
            .stderr(Stdio::null())
            .spawn()?;
        let group = pid(&watchdog).ok_or_else(|| io::Error::other("the watchdog exited"))?;
        let mut child = command
            .process_group(group.as_raw_pid())
            .stdin(Stdio::null())
            .stdout(Stdio::null())
            .stderr(Stdio::piped())
            .kill_on_drop(true)
            .spawn()?;
        let stderr = AbortOnDropHandle::new(tokio::spawn(tail(child.stderr.take())));
        Ok(Self { child, _watchdog: watchdog, stderr })
    }

    pub async fn exited(&mut self) -> io::Result<ExitStatus> {
        self.child.wait().await
    }

    /// Asks it to stop, and kills it if it has not within the grace period. Returns its last words.
    pub async fn stop(mut self) -> String {
        if let Some(pid) = pid(&self.child) {
            // Either signal fails only if the process has exited already.
            let _ = kill_process(pid, Signal::TERM);
            if timeout(GRACE, self.child.wait()).await.is_err() {
                let _ = self.child.kill().await;
            }
        }
        drop(self._watchdog);
        timeout(GRACE, self.stderr).await.ok().and_then(Result::ok).unwrap_or_default()
    }
}

fn pid(child: &Child) -> Option<Pid> {
    Pid::from_raw(child.id()?.try_into().ok()?)
}

/// Drains the pipe, so that the child never blocks on it.
async fn tail(stderr: Option<ChildStderr>) -> String {
    let Some(mut stderr) = stderr else { return String::new() };
    let (mut kept, mut buffer) = (Vec::new(), [0; 4096]);
    while let Ok(read @ 1..) = stderr.read(&mut buffer).await {
        kept.extend_from_slice(&buffer[..read]);
        kept.drain(..kept.len().saturating_sub(TAIL_BYTES));
    }
    String::from_utf8_lossy(&kept).trim().to_owned()
}

#[cfg(test)]
mod tests {
    use std::os::unix::process::ExitStatusExt;

    use super::*;

    #[tokio::test]
    async fn the_child_dies_when_the_pipe_closes_as_it_does_when_aedile_is_killed() {
        let mut process = Process::spawn(Command::new("sleep").arg("120")).unwrap();
        process._watchdog.stdin.take();
        assert_eq!(process.exited().await.unwrap().signal(), Some(Signal::KILL.as_raw()));
    }
}
