//! The parent's side: starting a sandbox, and waiting for its end.

use std::{
    io::{self, IoSlice},
    mem::MaybeUninit,
    os::{
        fd::{AsFd, BorrowedFd, OwnedFd},
        unix::net,
    },
};

use rustix::net::{SendAncillaryBuffer, SendAncillaryMessage, SendFlags, sendmsg};
use tokio::{
    io::{AsyncReadExt, AsyncWriteExt},
    net::{UnixStream, unix::pipe},
};

use crate::{
    Ending, Error, Limit, Sandbox,
    plan::{CONFINED, Stage},
};

/// A running program. Dropping this ends it, with all its descendants.
pub struct Child {
    lifeline: UnixStream,
    report: Vec<u8>,
    supervisor: tokio::process::Child,
}

/// The program stalls once a pipe that nobody reads is full.
pub struct Pipes {
    /// Leads nowhere if `Sandbox::stdin` gave a file.
    pub stdin: pipe::Sender,
    pub stdout: pipe::Receiver,
    pub stderr: pipe::Receiver,
}

#[derive(Debug)]
pub struct Output {
    pub ending: Ending,
    pub stdout: Vec<u8>,
    pub stderr: Vec<u8>,
}

impl Sandbox {
    /// Returns once the program is confined and running.
    pub async fn spawn(self) -> Result<(Child, Pipes), Error> {
        let (stdin_end, stdin) = io::pipe()?;
        let (stdout, stdout_end) = io::pipe()?;
        let (stderr, stderr_end) = io::pipe()?;
        let (start, start_end) = io::pipe()?;
        let stdin_end = self.stdin.map_or_else(|| stdin_end.into(), OwnedFd::from);
        let parcel = parcel(&[stdin_end.as_fd(), stdout_end.as_fd(), stderr_end.as_fd(), start_end.as_fd()])?;
        drop((stdin_end, stdout_end, stderr_end, start_end));

        let (lifeline, lifeline_end) = net::UnixStream::pair()?;
        lifeline.set_nonblocking(true)?;
        let supervisor = tokio::process::Command::from(self.plan.command(Stage::Supervisor)?)
            .stdin(parcel)
            .stderr(OwnedFd::from(lifeline_end))
            .spawn()?;
        let child = Child { lifeline: UnixStream::from_std(lifeline)?, report: Vec::new(), supervisor };

        let mut said = String::new();
        pipe::Receiver::from_owned_fd(start.into())?.read_to_string(&mut said).await?;
        if said != CONFINED {
            return Err(Error::Refused(match said.trim_start_matches(CONFINED) {
                "" => "the sandbox ended before it could start the program".to_owned(),
                reason => reason.to_owned(),
            }));
        }
        // The supervisor removes it from here on, even if this process is killed.
        drop(self.scratch.keep());
        let pipes = Pipes {
            stdin: pipe::Sender::from_owned_fd(stdin.into())?,
            stdout: pipe::Receiver::from_owned_fd(stdout.into())?,
            stderr: pipe::Receiver::from_owned_fd(stderr.into())?,
        };
        Ok((child, pipes))
    }

    /// Runs the program to its end, with `input` on its standard input.
    pub async fn output(self, input: &[u8]) -> Result<Output, Error> {
        let limit = self.plan.limits.output;
        let (mut child, Pipes { mut stdin, stdout: out, stderr: err }) = self.spawn().await?;
        let (mut stdout, mut stderr) = (Vec::new(), Vec::new());
        let feed = async move {
            // A program need not read its input.
            let _: io::Result<()> = stdin.write_all(input).await;
            Ok(())
        };
        let ending = match tokio::try_join!(
            feed,
            collect(out, &mut stdout, limit),
            collect(err, &mut stderr, limit)
        ) {
            Ok(_) => child.wait().await?,
            Err(error) if error.kind() == io::ErrorKind::FileTooLarge => {
                child.stop().await?;
                Ending::Exceeded(Limit::Output)
            }
            Err(error) => return Err(error.into()),
        };
        Ok(Output { ending, stdout, stderr })
    }
}

impl Child {
    /// Safe to cancel, and to call again.
    pub async fn wait(&mut self) -> Result<Ending, Error> {
        while self.lifeline.read_buf(&mut self.report).await? > 0 {}
        let status = self.supervisor.wait().await?;
        serde_json::from_slice(&self.report)
            .map_err(|_| io::Error::other(format!("its supervisor ended with {status}")).into())
    }

    /// Ends the tree, as dropping does, and waits until it is gone.
    pub async fn stop(mut self) -> Result<Ending, Error> {
        // The supervisor may have left already.
        let _: io::Result<()> = self.lifeline.shutdown().await;
        self.wait().await
    }
}

/// A socket from which these descriptors can be received.
fn parcel(descriptors: &[BorrowedFd<'_>; 4]) -> io::Result<OwnedFd> {
    let (ours, theirs) = net::UnixStream::pair()?;
    let mut space = [MaybeUninit::uninit(); rustix::cmsg_space!(ScmRights(4))];
    let mut control = SendAncillaryBuffer::new(&mut space);
    control.push(SendAncillaryMessage::ScmRights(descriptors));
    sendmsg(ours, &[IoSlice::new(&[0])], &mut control, SendFlags::empty())?;
    Ok(theirs.into())
}

async fn collect(pipe: pipe::Receiver, bytes: &mut Vec<u8>, limit: usize) -> io::Result<()> {
    pipe.take((limit as u64).saturating_add(1)).read_to_end(bytes).await?;
    if bytes.len() > limit {
        bytes.truncate(limit);
        return Err(io::ErrorKind::FileTooLarge.into());
    }
    Ok(())
}
