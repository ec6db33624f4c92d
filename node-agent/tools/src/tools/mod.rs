//! The table of tools, and what they share.

mod file_grep;
mod file_list;
mod file_read;
mod file_write;
mod line_pattern;

use aedile_engine::ToolSpec;
use schemars::generate::SchemaSettings;
use schemars::transform::RecursiveTransform;
use schemars::{JsonSchema, Schema};
use serde::de::DeserializeOwned;
use serde_json::Value;

use crate::files::{Entry, Folders, Place, Reader, Stop, Walk};
use crate::report::Report;
use crate::{Context, ToolOutcome};

pub(crate) static TOOLS: &[Tool] = &[file_read::TOOL, file_list::TOOL, file_grep::TOOL, file_write::TOOL];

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

/// Visits everything below `starts`, and says in the report what kept the walk from being complete.
fn survey(
    starts: &[Place],
    mut walk: Walk,
    report: &mut Report,
    mut visit: impl FnMut(&Entry, &mut Reader, &mut Report) -> Result<(), Stop>,
) {
    for start in starts {
        report.name(start);
        report.name_inside(start);
        match walk.visit(start, &mut |entry, reader| visit(entry, reader, report)) {
            Ok(()) => {}
            Err(Stop::Failed(fault)) => report.fail(start, fault),
            Err(stop) => {
                report.notice(format_args!("Stopped early: {stop}. Narrow the call to see the rest."));
                break;
            }
        }
    }
    if walk.skipped > 0 {
        report.notice(format_args!("Folders left out as unreadable or too deep: {}.", walk.skipped));
    }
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
    SchemaSettings::draft07().with_transform(plain).into_generator().into_root_schema_for::<T>().to_value()
}

fn first_folder() -> String {
    ".".into()
}
