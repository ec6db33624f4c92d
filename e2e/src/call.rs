//! Running a program.

use std::{ffi::OsStr, fmt, process::Stdio};

use serde::de::DeserializeOwned;
use tokio::{io::AsyncWriteExt, process::Command};

use crate::in_time;

/// aedile's exit codes.
pub mod exit {
    pub const SUCCESS: i32 = 0;
    pub const USAGE: i32 = 1;
    pub const FAILED: i32 = 3;
    pub const TIMEOUT: i32 = 4;
    pub const HELD: i32 = 6;
    pub const WAITING: i32 = 7;
}

#[must_use]
pub struct Call {
    command: Command,
    input: String,
}

impl Call {
    pub fn new(program: impl AsRef<OsStr>) -> Self {
        let mut command = Command::new(program);
        command.stdin(Stdio::piped()).stdout(Stdio::piped()).stderr(Stdio::piped()).kill_on_drop(true);
        Self { command, input: String::new() }
    }

    /// Adds one argument for each word.
    pub fn words(mut self, words: &str) -> Self {
        self.command.args(words.split_whitespace());
        self
    }

    pub fn arg(mut self, argument: impl AsRef<OsStr>) -> Self {
        self.command.arg(argument);
        self
    }

    pub fn env(mut self, name: &str, value: impl AsRef<OsStr>) -> Self {
        self.command.env(name, value);
        self
    }

    pub fn input(self, input: impl Into<String>) -> Self {
        Self { input: input.into(), ..self }
    }

    pub async fn output(mut self) -> Output {
        let program = self.command.as_std();
        let words = [program.get_program()].into_iter().chain(program.get_args());
        let line = words.map(OsStr::to_string_lossy).collect::<Vec<_>>().join(" ");

        let mut child = self.command.spawn().unwrap_or_else(|error| panic!("cannot start `{line}`: {error}"));
        let mut stdin = child.stdin.take().expect("piped");
        // A program that ends without reading is judged by its exit code.
        let feed = async move { stdin.write_all(self.input.as_bytes()).await.ok() };
        let (_, output) = in_time(&line, async { tokio::join!(feed, child.wait_with_output()) }).await;
        let output = output.expect("the program's output");
        let text = |bytes| String::from_utf8_lossy(bytes).into_owned();
        Output {
            line,
            code: output.status.code(),
            stdout: text(&output.stdout),
            stderr: text(&output.stderr),
        }
    }

    pub async fn exits(self, code: i32) -> Output {
        let output = self.output().await;
        assert_eq!(output.code, Some(code), "{output:?}");
        output
    }

    /// The standard output of a program that must succeed.
    pub async fn ok(self) -> String {
        self.exits(0).await.stdout
    }

    /// The standard error of a program that must fail.
    pub async fn fails(self) -> String {
        let output = self.output().await;
        assert!(!output.succeeded(), "{output:?}");
        output.stderr
    }
}

pub struct Output {
    line: String,
    pub code: Option<i32>,
    pub stdout: String,
    pub stderr: String,
}

impl Output {
    pub fn succeeded(&self) -> bool {
        self.code == Some(0)
    }

    pub fn json<T: DeserializeOwned>(&self) -> T {
        serde_json::from_str(&self.stdout).unwrap_or_else(|error| panic!("{error}: {self:?}"))
    }
}

impl fmt::Debug for Output {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "`{}` ended with {:?}\n{}{}", self.line, self.code, self.stdout, self.stderr)
    }
}
