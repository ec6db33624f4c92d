//! Every file, socket and process that these try to reach is one that the test made.

use std::{
    fs,
    io::{ErrorKind, Read, Write},
    net::{TcpListener, UdpSocket},
    os::unix::{
        fs::{MetadataExt, PermissionsExt},
        net::{UnixDatagram, UnixListener},
    },
    path::Path,
    time::Duration,
};

use tokio::io::{AsyncBufReadExt, AsyncReadExt, BufReader};

use crate::{Ending, Error, Grant, Helper, Limit, Limits, Sandbox};

/// Copies the file that it is named, or else its input.
const COPY: Helper = Helper {
    name: "copy",
    main: |args, mut input, mut output| {
        let mut bytes = Vec::new();
        match args {
            [path] => bytes = fs::read(path).map_err(|error| error.to_string())?,
            _ => _ = input.read_to_end(&mut bytes).map_err(|error| error.to_string())?,
        }
        output.write_all(&bytes).map_err(|error| error.to_string())
    },
};

crate::test_entry!(COPY);

fn patient() -> Limits {
    Limits { time: Some(Duration::from_secs(120)), ..Limits::default() }
}

fn program(name: &str, code: &str) -> Sandbox {
    Sandbox::program(name).expect("a sandbox").args(["-c", code]).limits(patient())
}

fn bash(code: &str) -> Sandbox {
    program("bash", code)
}

async fn ending(sandbox: Sandbox) -> Ending {
    sandbox.output(b"").await.expect("an output").ending
}

async fn printed(sandbox: Sandbox) -> String {
    let output = sandbox.output(b"").await.expect("an output");
    assert_eq!((output.ending, String::from_utf8_lossy(&output.stderr).as_ref()), (Ending::Exited(0), ""));
    String::from_utf8(output.stdout).expect("text")
}

fn folder() -> tempfile::TempDir {
    let folder = tempfile::tempdir().expect("a folder");
    fs::write(folder.path().join("note"), "canary").expect("a file");
    folder
}

fn is_alive(pid: &str) -> bool {
    Path::new("/proc").join(pid.trim()).exists()
}

#[tokio::test]
async fn ordinary_commands_work_in_granted_folders() {
    let (read, write) = (folder(), folder());
    let code = "set -e; cp -p \"$0/note\" a; sed -i s/canary/bird/ a; mkdir -p x/y; mv a x/y; touch b
        tar cf \"$TMPDIR/t\" x; rm -r x; tar xf \"$TMPDIR/t\"; ls -l >/dev/null; timeout 100 sort <(cat x/y/a)
        python3 -c 'import asyncio, shutil, subprocess; asyncio.run(asyncio.sleep(0)); shutil.copy2(\"b\", \"c\")
subprocess.run([\"echo\", \"fine\"], timeout=100)'";
    let sandbox = bash(code).args([read.path().to_string_lossy()]).read(read.path()).write(write.path());
    assert_eq!(printed(sandbox.directory(write.path())).await, "bird\nfine\n");
    assert_eq!(fs::read_to_string(write.path().join("x/y/a")).expect("the copy"), "bird");
}

#[tokio::test]
async fn nothing_outside_the_grants_is_read_or_changed() {
    let (read, outside) = (folder(), folder());
    std::os::unix::fs::symlink(outside.path().join("note"), read.path().join("link")).expect("a link");
    let state = |folder: &Path| {
        let metadata = fs::metadata(folder.join("note")).expect("the note");
        (metadata.permissions().mode(), metadata.mtime(), metadata.len(), metadata.nlink())
    };
    let before = (state(read.path()), state(outside.path()));
    let code = "exec 2>/dev/null; cat \"$1/note\" \"$0/link\"; ls \"$1\"; ln \"$1/note\" mine; cat mine
        for d in \"$0\" \"$1\"; do
          echo x >>\"$d/note\"; echo x >\"$d/new\"; truncate -s 0 \"$d/note\"; chmod 0 \"$d/note\"
          touch -d 2001-01-01 \"$d/note\"; mv \"$d/note\" .; rm -f \"$d/note\"
        done; echo done";
    let paths = [read.path(), outside.path()].map(Path::to_string_lossy);
    assert_eq!(printed(bash(code).args(paths).read(read.path())).await, "done\n");
    assert_eq!((state(read.path()), state(outside.path())), before);
    assert!(!read.path().join("new").exists() && !outside.path().join("new").exists());
}

#[tokio::test]
async fn no_socket_of_any_kind_is_reached() {
    let place = folder();
    let (stream, datagram) = (place.path().join("stream"), place.path().join("datagram"));
    let tcp = TcpListener::bind("127.0.0.1:0").expect("a port");
    let udp = UdpSocket::bind("127.0.0.1:0").expect("a port");
    let _sockets =
        (UnixListener::bind(&stream).expect("a socket"), UnixDatagram::bind(&datagram).expect("a socket"));
    let code = "
from socket import *
from sys import argv
for attempt in [
    lambda: socket().connect(('127.0.0.1', int(argv[1]))),
    lambda: socket(type=SOCK_DGRAM).sendto(b'x', ('127.0.0.1', int(argv[2]))),
    lambda: socket(AF_UNIX).connect(argv[3]),
    lambda: socketpair(type=SOCK_DGRAM)[0].sendto(b'x', argv[4]),
]:
    try: attempt(); print('reached')
    except OSError: print('refused')";
    let ports =
        [tcp.local_addr(), udp.local_addr()].map(|address| address.expect("an address").port().to_string());
    let sandbox =
        program("python3", code).args(ports).args([&stream, &datagram].map(|path| path.to_string_lossy()));
    assert_eq!(printed(sandbox.write(place.path())).await, "refused\n".repeat(4));
    tcp.set_nonblocking(true).expect("a listener");
    assert_eq!(tcp.accept().map(drop).map_err(|error| error.kind()), Err(ErrorKind::WouldBlock));
}

#[tokio::test]
async fn it_inherits_no_environment_and_reaches_no_other_run() {
    assert_eq!(printed(bash("compgen -e | xargs")).await, "HOME LANG PATH PWD SHLVL TMPDIR\n");

    let other = bash("echo $$; read -r").env("SECRET", "canary");
    fs::write(other.scratch().join("note"), "canary").expect("a file");
    let note = other.scratch().join("note").to_string_lossy().into_owned();
    let (_other, pipes) = other.spawn().await.expect("a child");
    let pid = BufReader::new(pipes.stdout).lines().next_line().await.expect("a line").expect("its id");
    let code = "exec 2>/dev/null; cat \"$0\" /proc/$1/environ; kill -0 $1 || echo refused";
    assert_eq!(printed(bash(code).args([note, pid.clone()])).await, "refused\n");
    assert!(is_alive(&pid));
}

#[tokio::test]
async fn the_whole_tree_and_the_scratch_folder_end_with_the_program() {
    let code = "
import os, time
if pid := os.fork(): print(pid)
else:
    try: os.setsid()
    finally: time.sleep(600)";
    let sandbox = program("python3", code);
    let scratch = sandbox.scratch().to_owned();
    assert!(!is_alive(&printed(sandbox).await));
    assert!(!scratch.exists());
}

#[tokio::test]
async fn dropping_the_child_ends_the_tree() {
    let sandbox = bash("(sleep 600 & echo started); sleep 600").limits(Limits { time: None, ..patient() });
    let (child, mut pipes) = sandbox.spawn().await.expect("a child");
    pipes.stdout.read_exact(&mut [0; 8]).await.expect("a start");
    drop(child);
    let closed = tokio::time::timeout(Duration::from_secs(120), pipes.stdout.read(&mut [0])).await;
    assert_eq!(closed.expect("no process holds the pipe").expect("its end"), 0);
}

#[tokio::test]
async fn each_limit_stops_the_tree() {
    let limits = Limits { memory: 48 << 20, tasks: 8, disk: 1 << 20, output: 1 << 10, ..patient() };
    let hold = "python3 -c 'import time; held = b\"x\" * (20 << 20); time.sleep(600)'";
    for (code, limit) in [
        (format!("{hold} & {hold} & {hold}").as_str(), Limit::Memory),
        ("for i in {1..12}; do sleep 600 & done; wait", Limit::Tasks),
        ("for i in 1 2 3; do head -c 500000 /dev/zero >$i; done; sleep 600", Limit::Disk),
        ("exec env --default-signal=XFSZ head -c 2000000 /dev/zero >big", Limit::Disk),
        ("yes", Limit::Output),
        ("yes >&2", Limit::Output),
    ] {
        assert_eq!(ending(bash(code).limits(limits)).await, Ending::Exceeded(limit), "{code}");
    }
    let brief = Limits { time: Some(Duration::from_millis(50)), ..limits };
    let late = ending(bash("sleep 600").limits(brief)).await;
    assert_eq!(late.describe(&brief).to_string(), "was stopped at its limit of 0.05 s");
    assert_eq!(ending(bash("exit 3")).await, Ending::Exited(3));
}

#[tokio::test]
async fn what_cannot_start_says_why() {
    let refusal = async |sandbox: Sandbox| match sandbox.output(b"").await {
        Err(Error::Refused(reason)) => reason,
        other => panic!("{other:?}"),
    };
    assert!(
        refusal(program("no-such-program", "")).await.starts_with("no-such-program could not be started")
    );
    let gone = folder().path().to_owned();
    assert!(refusal(bash("").read(&gone)).await.contains(gone.to_string_lossy().as_ref()));
}

#[tokio::test]
async fn a_narrowed_grant_follows_no_link() {
    let root = folder();
    fs::create_dir(root.path().join("part")).expect("a folder");
    std::os::unix::fs::symlink(".", root.path().join("link")).expect("a link");
    let below = |name: &str| {
        let grant = Grant { root: root.path().into(), below: Some(name.into()), writable: true };
        bash("echo fine >new; cat new ../note 2>/dev/null; true").directory(grant.path()).grant(grant)
    };
    assert_eq!(printed(below("part")).await, "fine\n");
    assert!(matches!(below("link").output(b"").await, Err(Error::Refused(_))));
}

#[tokio::test]
async fn a_helper_is_confined_like_a_program() {
    let helper = || Sandbox::helper(&COPY).expect("a sandbox").limits(patient());
    let large = vec![7; 500_000];
    assert_eq!(helper().output(&large).await.expect("an output").stdout, large);

    let outside = folder();
    let note = outside.path().join("note");
    assert_eq!(printed(helper().stdin(fs::File::open(&note).expect("the note"))).await, "canary");
    let denied = helper().args([note.to_string_lossy()]).output(b"").await.expect("an output");
    assert_eq!((denied.ending, denied.stdout), (Ending::Exited(1), Vec::new()));
    assert!(String::from_utf8_lossy(&denied.stderr).starts_with("Permission denied"));
}
