//! The table of tools, and what they share.

mod code_context;
mod file_edit;
mod file_glob;
mod file_grep;
mod file_list;
mod file_read;
mod file_write;
mod line_pattern;
mod notebook;
mod notebook_edit;
mod notebook_read;
mod rewrite;
mod searched;
mod sieve;
mod table_export;

use aedile_engine::ToolSpec;
use globset::{GlobBuilder, GlobMatcher};
use schemars::generate::SchemaSettings;
use schemars::transform::RecursiveTransform;
use schemars::{JsonSchema, Schema};
use serde::de::DeserializeOwned;
use serde_json::Value;

use crate::files::{Entry, Fault, Folders, Place, Reader, Stop, Walk};
use crate::report::Report;
use crate::{Context, ToolOutcome};

pub(crate) static TOOLS: &[Tool] = &[
    file_read::TOOL,
    file_list::TOOL,
    file_glob::TOOL,
    file_grep::TOOL,
    file_write::TOOL,
    file_edit::TOOL,
    notebook_read::TOOL,
    notebook_edit::TOOL,
    table_export::TOOL,
    code_context::TOOL,
];

const MAX_GLOB_BYTES: usize = 4096;
const MAX_GLOB_GROUPS: usize = 32;

pub(crate) struct Tool {
    pub name: &'static str,
    description: &'static str,
    pub writes: bool,
    parameters: fn() -> Value,
    pub prepare: fn(&Folders, &Value) -> Result<Plan, String>,
}

impl Tool {
    pub fn spec(&self) -> ToolSpec {
        ToolSpec {
            name: self.name.into(),
            description: self.description.into(),
            parameters: (self.parameters)(),
        }
    }
}

type Work = Box<dyn FnOnce(&Context, &mut Report) + Send + Sync>;

/// What a call would touch, and the work that waits for the gate's word.
pub(crate) struct Plan {
    pub folder: Option<String>,
    pub paths: Vec<String>,
    work: Work,
}

impl Plan {
    fn at(place: Place, work: impl FnOnce(&Place, &mut Report) + Send + Sync + 'static) -> Self {
        Self::below(vec![place], |places, _, report| work(&places[0], report))
    }

    /// For a tool that tells what a file holds, as `file_read` does, and so must obey the rules on that.
    fn reading(place: Place, work: impl FnOnce(&Place, &mut Report) + Send + Sync + 'static) -> Self {
        Self::below(vec![place], |places, context, report| match &places[0] {
            place if place.is_denied(context.denied) => report.fail(place, Fault::Denied),
            place => work(place, report),
        })
    }

    fn below(
        places: Vec<Place>,
        work: impl FnOnce(&[Place], &Context, &mut Report) + Send + Sync + 'static,
    ) -> Self {
        Self {
            folder: if let [only] = places.as_slice() { Some(only.grant.name.clone()) } else { None },
            paths: places.iter().flat_map(|place| place.spellings.clone()).collect(),
            work: Box::new(move |context, report| work(&places, context, report)),
        }
    }

    pub fn run(self, context: &Context) -> ToolOutcome {
        let mut report = Report::new(context.classifier);
        (self.work)(context, &mut report);
        report.finish()
    }
}

/// What kept a walk from being complete.
#[must_use]
struct Gaps {
    stop: Option<Stop>,
    skipped: usize,
}

impl Gaps {
    fn tell(self, report: &mut Report) {
        if let Some(stop) = self.stop {
            report.notice(format_args!("Stopped early: {stop}. Narrow the call to see the rest."));
        }
        if self.skipped > 0 {
            report.notice(format_args!("Folders left out as unreadable or too deep: {}.", self.skipped));
        }
    }
}

/// Visits everything below `starts`.
fn survey(
    starts: &[Place],
    walk: &mut Walk,
    report: &mut Report,
    mut visit: impl FnMut(&Entry, &mut Reader, &mut Report) -> Result<(), Stop>,
) -> Gaps {
    for start in starts {
        report.name(start);
        report.name_inside(start);
        match walk.visit(start, &mut |entry, reader| visit(entry, reader, report)) {
            Ok(()) => {}
            Err(Stop::Failed(fault)) => report.fail(start, fault),
            Err(stop) => return Gaps { stop: Some(stop), skipped: walk.skipped },
        }
    }
    Gaps { stop: None, skipped: walk.skipped }
}

fn matcher(parameter: &str, glob: &str) -> Result<GlobMatcher, String> {
    // Compiling a glob that nests too deeply, or is too long, panics.
    if glob.len() > MAX_GLOB_BYTES || glob.matches('{').count() > MAX_GLOB_GROUPS {
        return Err(format!(
            "{parameter} has at most {MAX_GLOB_BYTES} bytes and {MAX_GLOB_GROUPS} pairs of braces."
        ));
    }
    let built = GlobBuilder::new(glob).literal_separator(true).build();
    built
        .map(|glob| glob.compile_matcher())
        .map_err(|error| format!("{parameter} is not valid: {}.", error.kind()))
}

/// Models write null for a parameter that they leave out.
fn arguments<T: DeserializeOwned>(arguments: &Value) -> Result<T, String> {
    let given = arguments.as_object().into_iter().flatten().filter(|(_, value)| !value.is_null());
    let given = serde::de::value::MapDeserializer::new(given.map(|(name, value)| (name.as_str(), value)));
    serde_path_to_error::deserialize(given).map_err(|error: serde_path_to_error::Error<serde_json::Error>| {
        format!("The arguments do not fit the tool: {error}")
    })
}

/// The schema without the keywords that cost tokens and that some model servers refuse.
fn parameters<T: JsonSchema>() -> Value {
    let plain = RecursiveTransform(|schema: &mut Schema| {
        for keyword in ["$schema", "title", "format"] {
            schema.remove(keyword);
        }
    });
    let settings = SchemaSettings::draft07().with(|settings| settings.inline_subschemas = true);
    settings.with_transform(plain).into_generator().into_root_schema_for::<T>().to_value()
}

fn first_folder() -> String {
    ".".into()
}
