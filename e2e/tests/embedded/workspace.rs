//! A folder with a team's manifests and a state folder beside them.

use std::{env, fs, net::Ipv4Addr, path::PathBuf};

use aedile_e2e::{Call, Report, Team, binary, llama_server_folder, manifest};
use tempfile::TempDir;

pub struct Workspace {
    pub team: Team,
    folder: TempDir,
}

impl Workspace {
    pub async fn new() -> Self {
        let team = Team::start("legal", Ipv4Addr::LOCALHOST.into()).await;
        Self { team, folder: TempDir::new().expect("a temporary folder") }
    }

    pub fn path(&self, name: &str) -> PathBuf {
        self.folder.path().join(name)
    }

    pub fn aedile(&self, words: &str) -> Call {
        let inherited = env::var_os("PATH").unwrap_or_default();
        let path = env::join_paths([llama_server_folder()].into_iter().chain(env::split_paths(&inherited)));
        let call = Call::new(binary()).env("PATH", path.expect("a valid PATH")).env("LLAMA_ARG_THREADS", "1");
        call.arg("--state").arg(self.path("state")).words("--namespace legal").words(words)
    }

    /// `aedile run --json` with the team's manifests as they are now.
    pub fn run(&self, message: &str) -> Call {
        let file = self.path("team.yaml");
        fs::write(&file, manifest(&self.team.objects())).expect("a writable folder");
        self.aedile("run --json -f").arg(file).arg("reviewer").arg(message)
    }

    pub async fn ask(&self, message: &str, exit: i32) -> Report {
        self.run(message).exits(exit).await.json()
    }
}
