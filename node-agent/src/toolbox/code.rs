//! `bash_executor` and `python_executor`.

use std::{fmt::Write, time::Duration};

use aedile_engine::{ToolCall, ToolSpec};
use aedile_gate::{Clearance, Halt, Offer, Reach, ToolOutcome, ToolPlan};
use aedile_policies::{Label, Material};
use aedile_sandbox::{Limits, Output, Sandbox};
use async_trait::async_trait;
use serde_json::{Value, json};
use tokio::sync::{Semaphore, SemaphorePermit};

use super::{Family, Scope, cell::Cell, command};

pub(super) const BASH: &str = "bash_executor";
pub(super) const PYTHON: &str = "python_executor";
const DEFAULT_SECONDS: u64 = 30;
const MAX_SECONDS: u64 = 600;
const AT_ONCE: usize = 8;

/// Both take the code on standard input, where other users of the machine cannot see it.
const BASH_ARGS: &[&str] = &["--norc", "-c", "IFS= read -rd ''; eval \"$REPLY\""];
/// Isolated, so that a file in the folder cannot stand in for a module that the approver saw imported.
const PYTHON_ARGS: &[&str] = &["-I", "-B", "-u", "-X", "utf8", "-"];

pub(super) struct Executors;

/// Bounds how many calls run code on a node at once.
pub(crate) struct Slots(Semaphore);

impl Default for Slots {
    fn default() -> Self {
        Self(Semaphore::new(AT_ONCE))
    }
}

impl Slots {
    pub async fn take(&self) -> Option<SemaphorePermit<'_>> {
        self.0.acquire().await.ok()
    }
}

/// The code of a call, and what a policy makes of it.
pub(super) struct Source {
    code: String,
    pub listed: bool,
    pub subjects: Vec<String>,
}

impl Source {
    pub fn new(material: &Material, tool: &str, arguments: &Value) -> Result<Self, String> {
        let is_bash = tool == BASH;
        let parameter = if is_bash { "command" } else { "code" };
        let code =
            arguments[parameter].as_str().ok_or_else(|| format!("The tool needs `{parameter}`."))?.trim_end();
        if code.contains('\0') {
            return Err("Code cannot hold a NUL character.".into());
        }
        Ok(Self {
            listed: is_bash && command::is_simple(code) && material.lists_command(code),
            subjects: if is_bash { command::subjects(code) } else { vec![code.to_owned()] },
            code: code.to_owned(),
        })
    }
}

pub(super) struct Plan {
    program: (&'static str, &'static [&'static str]),
    source: Source,
    /// As tools name it, such as `/matters/acme`.
    directory: Option<String>,
    limits: Limits,
    cell: Cell,
}

impl ToolPlan for Plan {
    fn reach(&self) -> Reach {
        Reach::Code(self.cell.facts(self.source.listed))
    }

    fn subjects(&self) -> &[String] {
        &self.source.subjects
    }
}

#[async_trait]
impl Family for Executors {
    type Plan = Plan;

    const CHECKS_SCHEMA: bool = true;

    async fn offer(&self, scope: &Scope<'_>) -> Result<Offer, Halt> {
        Ok(Offer::of([BASH, PYTHON].into_iter().filter(|tool| scope.has(tool)).map(spec)))
    }

    async fn prepare(&self, scope: &Scope<'_>, call: &ToolCall, label: &Label) -> Result<Plan, String> {
        aedile_sandbox::check().map_err(|reason| format!("Refused: {reason}."))?;
        let source = Source::new(&scope.perimeter.policy.material, &call.name, &call.arguments)?;
        let cell = Cell::new(scope, &call.name, label, |_| true);
        let seconds =
            call.arguments["timeout_secs"].as_f64().map_or(DEFAULT_SECONDS, |seconds| seconds as u64);
        Ok(Plan {
            program: if call.name == BASH { ("bash", BASH_ARGS) } else { ("python3", PYTHON_ARGS) },
            directory: call.arguments["working_dir"]
                .as_str()
                .map(|path| directory(&cell, path))
                .transpose()?,
            limits: Limits { time: Some(Duration::from_secs(seconds)), ..Limits::default() },
            source,
            cell,
        })
    }

    async fn execute(&self, scope: &Scope<'_>, clearance: Clearance<Plan>) -> Result<ToolOutcome, Halt> {
        let _slot = scope.node.tools.code.take().await;
        let plan = clearance.redeem()?;
        Ok(match plan.run().await {
            Ok(output) => plan.cell.outcome(plan.report(&output), !output.ending.is_success()),
            Err(error) => plan.cell.outcome(format!("The code did not run: {error}."), true),
        })
    }
}

impl Plan {
    async fn run(&self) -> Result<Output, aedile_sandbox::Error> {
        let (program, args) = self.program;
        let mut sandbox = self.cell.furnish(Sandbox::program(program)?)?;
        if let Some(directory) = &self.directory {
            let linked = sandbox.scratch().join(directory.trim_start_matches('/'));
            sandbox = sandbox.directory(linked);
        }
        sandbox.args(args.iter().copied()).limits(self.limits).output(self.source.code.as_bytes()).await
    }

    /// How it ended comes first, because a long result is cut at its end.
    fn report(&self, Output { ending, stdout, stderr }: &Output) -> String {
        let mut text = String::new();
        if !ending.is_success() {
            _ = writeln!(text, "[The code {}.]", ending.describe(&self.limits));
            for name in &self.cell.withheld {
                _ = writeln!(text, "[Code is not given /{name}, because the policy denies a path in it.]");
            }
            for folder in self.cell.folders.iter().filter(|folder| !folder.grant.writable) {
                _ = writeln!(text, "[/{} is read-only for this code.]", folder.name);
            }
        }
        text.push_str(&String::from_utf8_lossy(stdout));
        if !stderr.is_empty() {
            let gap = if text.is_empty() || text.ends_with('\n') { "" } else { "\n" };
            _ = write!(text, "{gap}[Standard error:]\n{}", String::from_utf8_lossy(stderr));
        }
        if text.is_empty() { "[No output.]".to_owned() } else { text }
    }
}

/// The sandbox keeps a process from what lies outside its folders wherever it starts. This is only to
/// give the model a useful error.
fn directory(cell: &Cell, path: &str) -> Result<String, String> {
    let path = match (path.strip_prefix('~').unwrap_or(path), cell.folders.first()) {
        (absolute, _) if absolute.starts_with('/') => absolute.to_owned(),
        (relative, Some(first)) => format!("{}/{relative}", first.path),
        ("" | ".", None) => return Ok(String::new()),
        (relative, None) => relative.to_owned(),
    };
    let inside = cell.folders.iter().any(|folder| std::path::Path::new(&path).starts_with(&folder.path));
    if !inside || path.split('/').any(|name| name == "..") {
        return Err("working_dir must be in a folder that the code is given, with no `..` in it.".into());
    }
    Ok(path)
}

fn spec(name: &str) -> ToolSpec {
    let text = |description: &str| json!({"type": "string", "description": description});
    let (what, required, mut properties) = if name == BASH {
        let directory = text("Where to start, such as /FOLDER/part.");
        ("a bash command", "command", json!({"command": text("The command."), "working_dir": directory}))
    } else {
        ("a Python 3 program", "code", json!({"code": text("The program. It must print what it finds.")}))
    };
    properties["timeout_secs"] = json!({
        "type": "integer", "minimum": 1, "maximum": MAX_SECONDS,
        "description": format!("The time limit. The default is {DEFAULT_SECONDS}."),
    });
    let parameters: Value = json!({"type": "object", "properties": properties, "required": [required], "additionalProperties": false});
    let description = format!(
        "Runs {what} with no network, and gives its output. It starts in the first folder. \
         In code, the folder /NAME is ~/NAME. Files outside the folders do not outlast the call."
    );
    ToolSpec { name: name.to_owned(), description, parameters }
}
