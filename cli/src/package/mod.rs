//! `aedile package`: tools for whoever writes Python tools and workflows.

mod build;
mod wheels;

use std::{
    fs::File,
    io::Write,
    path::{Path, PathBuf},
};

use aedile_packages::{Caps, Error, Function, Package, TOOL_PREFIX, is_wheel};
use aedile_policies::{
    catalog::config_maps::{CONTENTS_LABEL, PACKAGE},
    signature::TrustedKey,
};
use anyhow::Context;
use base64::{Engine, engine::general_purpose::STANDARD as BASE64};
use serde_json::json;

use crate::{
    capped,
    exit::{Exit, Usage},
    options::Options,
    output,
    policy::read_key,
    words::count,
};

#[derive(Debug, clap::Subcommand)]
pub enum Command {
    /// Make a package of a folder with a main.py, which is imported to describe it
    Build(build::Args),
    /// Add a signature to a package
    Sign {
        file: PathBuf,
        /// An Ed25519 private key in PEM, from `aedile policy keygen` or OpenSSL
        #[arg(long, value_name = "FILE")]
        key: PathBuf,
    },
    /// Check a package and show what it holds, without running any of it
    Inspect {
        file: PathBuf,
        /// Fail unless this public key signed it; if repeated, any one of them
        #[arg(long, value_name = "KEY")]
        signed_by: Vec<TrustedKey>,
    },
    /// Print a ConfigMap that holds a package
    ConfigMap { name: String, file: PathBuf },
}

impl Command {
    pub fn run(self, options: &Options) -> anyhow::Result<Exit> {
        match self {
            Self::Build(args) => show(&args.run()?, options),
            Self::Sign { file, key } => {
                let package = open(&file, Caps::FILE)?.map_err(refused)?;
                let signed = package.sign(&read_key(&key)?).map_err(refused)?;
                save(&signed, &file)?;
                show(&signed, options)
            }
            Self::Inspect { file, signed_by } => {
                let keys: Vec<_> = signed_by.iter().map(ToString::to_string).collect();
                let trusted = Vec::from_iter((!keys.is_empty()).then_some(keys));
                match open(&file, Caps::FILE)?
                    .and_then(|package| package.check_signers(&trusted).map(|()| package))
                {
                    Ok(package) => show(&package, options),
                    Err(error) if options.json => {
                        output::json(&json!({"refused": error.to_string()})).map(|()| Exit::Failed)
                    }
                    Err(error) => output::print(error.refusal()).map(|()| Exit::Failed),
                }
            }
            Self::ConfigMap { name, file } => config_map(&name, &file, options),
        }
    }
}

fn refused(error: Error) -> Usage {
    Usage(error.refusal())
}

fn read_capped(path: &Path, cap: u64) -> Result<Vec<u8>, Usage> {
    let read = File::open(path).and_then(|file| capped::start_of(file, cap));
    read.map_err(|error| Usage(format!("cannot read {}: {error}", path.display())))
}

fn open(path: &Path, caps: Caps) -> Result<Result<Package, Error>, Usage> {
    if path.metadata().is_ok_and(|metadata| metadata.len() > caps.archive) {
        return Ok(Err(Error::TooLarge(caps.archive)));
    }
    Ok(Package::read(read_capped(path, caps.archive)?.into(), caps, None))
}

/// The file is replaced whole or not at all.
fn save(package: &Package, path: &Path) -> anyhow::Result<()> {
    use std::os::unix::fs::PermissionsExt;
    let write = || -> anyhow::Result<()> {
        let path = std::path::absolute(path)?;
        let mut draft = (tempfile::Builder::new().permissions(PermissionsExt::from_mode(0o666)))
            .tempfile_in(path.parent().unwrap_or(&path))?;
        draft.write_all(package.archive())?;
        draft.persist(&path)?;
        Ok(())
    };
    write().with_context(|| format!("cannot write {}", path.display()))
}

fn show(package: &Package, options: &Options) -> anyhow::Result<Exit> {
    let Package { manifest, signers, files, sha256, .. } = package;
    let bytes = package.archive().len();
    if options.json {
        let signers: Vec<_> = signers.keys().collect();
        output::json(
            &json!({"sha256": sha256, "bytes": bytes, "signers": signers, "manifest": manifest, "files": files}),
        )?;
        return Ok(Exit::Success);
    }
    let signature = |name: &str, function: &Function| {
        let parameters = function.parameters.get("properties").and_then(|properties| properties.as_object());
        let names: Vec<_> = parameters.into_iter().flatten().map(|(name, _)| name.as_str()).collect();
        format!("{name}({})  {}", names.join(", "), function.description.lines().next().unwrap_or_default())
    };
    let mut rows = vec![("SHA-256", sha256.clone())];
    rows.push(("Size", format!("{}, {}", count(bytes as u64, "byte"), count(files.len() as u64, "file"))));
    rows.extend(signers.keys().map(|key| ("Signed by", key.clone())));
    rows.extend(signers.is_empty().then(|| ("Signed by", "nobody".to_owned())));
    rows.extend(
        manifest.tools.iter().map(|(name, tool)| ("Tool", signature(&format!("{TOOL_PREFIX}{name}"), tool))),
    );
    for (name, workflow) in &manifest.workflows {
        rows.extend([("Workflow", signature(name, workflow)), ("  Steps", workflow.steps.join(", "))]);
    }
    rows.extend(files.keys().filter(|name| is_wheel(name)).map(|name| ("Wheel", name.clone())));
    let rows: Vec<_> = rows.iter().map(|(name, value)| [(*name).to_owned(), output::line(value)]).collect();
    output::print(output::columns(&rows)).map(|()| Exit::Success)
}

fn config_map(name: &str, file: &Path, options: &Options) -> anyhow::Result<Exit> {
    let package = open(file, Caps::CONFIG_MAP)?.map_err(|error| {
        let too_large = matches!(error, Error::TooLarge(_) | Error::InflatesTooFar(_) | Error::Wheel { .. });
        let way_out = if too_large { "; a larger package is named by url and sha256" } else { "" };
        Usage(format!("for a ConfigMap, {}{way_out}", error.refusal()))
    })?;
    let mut object = json!({
        "apiVersion": "v1",
        "kind": "ConfigMap",
        "metadata": {"name": name, "labels": {CONTENTS_LABEL: PACKAGE}},
        "binaryData": {"package.zip": BASE64.encode(package.archive())},
    });
    if let Some(namespace) = &options.namespace {
        object["metadata"]["namespace"] = json!(namespace);
    }
    // JSON is YAML too, and leaves the long line whole.
    output::json(&object).map(|()| Exit::Success)
}
