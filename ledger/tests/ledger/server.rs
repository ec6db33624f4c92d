//! A PostgreSQL from `e2e/postgres.sh`, which removes it when this process lets go of it or ends.

use std::io::{BufRead, BufReader, Write};
use std::process::{Child, ChildStdout, Command, Stdio};
use std::sync::{Arc, LazyLock, Mutex, Once};

const SCRIPT: &str = concat!(env!("CARGO_MANIFEST_DIR"), "/../e2e/postgres.sh");

pub static SHARED: LazyLock<Arc<Server>> = LazyLock::new(Server::start);

pub struct Server {
    script: Mutex<(Child, BufReader<ChildStdout>)>,
    /// Without the database's name.
    base: String,
    pub ca: String,
}

impl Server {
    pub fn start() -> Arc<Self> {
        static INSTALL: Once = Once::new();
        INSTALL.call_once(|| assert!(Command::new(SCRIPT).status().unwrap().success()));

        let mut script =
            Command::new(SCRIPT).arg("serve").stdin(Stdio::piped()).stdout(Stdio::piped()).spawn().unwrap();
        let mut output = BufReader::new(script.stdout.take().unwrap());
        let (url, ca) = (line(&mut output), line(&mut output));
        let base = url.strip_suffix("postgres").expect("PostgreSQL starts").to_owned();
        Arc::new(Self { script: Mutex::new((script, output)), base, ca })
    }

    pub fn url(&self, database: &str) -> String {
        format!("{}{database}", self.base)
    }

    pub fn command(&self, command: &str) {
        let (script, output) = &mut *self.script.lock().unwrap();
        writeln!(script.stdin.as_mut().unwrap(), "{command}").unwrap();
        assert_eq!(line(output), "done");
    }
}

impl Drop for Server {
    fn drop(&mut self) {
        // This closes the script's input first.
        self.script.get_mut().unwrap().0.wait().unwrap();
    }
}

fn line(output: &mut impl BufRead) -> String {
    output.lines().next().expect("the script answers").unwrap()
}
