//! `aedile init`: starter manifests for a model server that is already running.

mod server;

use std::{
    fs::{self, File},
    io::Write,
    path::PathBuf,
};

use anyhow::{Context, bail};
use serde_json::{Value, json};

use self::server::Server;
use crate::{
    exit::{Exit, Usage},
    options::{self, Options},
    output::{self, line},
    schema, words,
};

const FIRST_RUN: &str = "run --state state -f . assistant 'What is the notice period in contract.txt?'";

#[derive(Debug, clap::Args)]
pub struct Init {
    /// The folder to write to. No file in it is replaced
    #[arg(value_name = "DIR", default_value = ".")]
    folder: PathBuf,

    /// Your model server: llama-server, ollama or vllm at its usual port on this machine, or a URL
    #[arg(long, value_name = "NAME|URL", default_value = "llama-server")]
    server: Server,

    /// The model's name. With it, the server is not contacted [default: the first that it lists]
    #[arg(long, value_name = "NAME", value_parser = clap::builder::NonEmptyStringValueParser::new())]
    model: Option<String>,
}

impl Init {
    pub async fn run(self, options: &Options) -> anyhow::Result<Exit> {
        let model = match &self.model {
            Some(model) => model.clone(),
            None => self.server.first_model().await?,
        };
        let files = self.files(&model);
        let taken: Vec<_> = files.iter().filter(|(path, _)| path.symlink_metadata().is_ok()).collect();
        if !taken.is_empty() {
            let taken = words::list(taken.iter().map(|(path, _)| path.display().to_string()));
            bail!(Usage(format!("nothing was written, so as to keep {taken}; name another folder")));
        }
        for folder in ["documents", "drafts", "schema"].map(|name| self.folder.join(name)) {
            fs::create_dir_all(&folder).with_context(|| format!("cannot make {}", folder.display()))?;
        }
        for (path, text) in &files {
            let written = File::create_new(path).and_then(|mut file| file.write_all(text.as_bytes()));
            written.with_context(|| format!("cannot write {}", path.display()))?;
        }
        let names: Vec<_> = files.iter().map(|(path, _)| path.display().to_string()).collect();
        self.report(&model, &names, options)?;
        Ok(Exit::Success)
    }

    fn files(&self, model: &str) -> [(PathBuf, String); 5] {
        let (url, model) = (Value::from(self.server.to_string()), Value::from(model));
        [
            ("substrate.yaml", format!(include_str!("starter/substrate.yaml.in"), url = url, model = model)),
            ("policy.yaml", include_str!("starter/policy.yaml").into()),
            ("agent.yaml", include_str!("starter/agent.yaml").into()),
            ("documents/contract.txt", include_str!("starter/contract.txt").into()),
            // In a subfolder, which neither `-f` nor kubectl takes for manifests.
            ("schema/aedile.json", format!("{:#}\n", schema::of_manifests())),
        ]
        .map(|(name, text)| (self.folder.join(name), text))
    }

    fn report(&self, model: &str, files: &[String], options: &Options) -> anyhow::Result<()> {
        if !self.server.is_on_this_machine() {
            output::warn(
                "substrate.yaml clears this server for restricted material; lower maxClass if it is not yours",
            );
        }
        if options.json {
            return output::json(&json!({"url": self.server.to_string(), "model": model, "files": files}));
        }
        let folder = self.folder.display().to_string();
        let enter = match folder.as_str() {
            "." => String::new(),
            folder => format!("  cd {}\n", line(&shlex::try_quote(folder)?)),
        };
        output::print(format_args!(
            "Wrote a Substrate, a Policy and an Agent for {} at {}. Try them:\n\n{enter}  {} {FIRST_RUN}",
            line(model),
            self.server,
            options::program()
        ))
    }
}
