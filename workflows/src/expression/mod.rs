//! One CEL expression: checked when it is compiled, and bounded when it is evaluated.

mod bind;
mod meter;
mod order;
mod value;

use std::{
    collections::BTreeSet,
    sync::{Arc, LazyLock},
    thread,
    time::Duration,
};

use cel::{
    Context, Deadline, DeclarationError, Env, ExecutionError, IdedExpr, RuntimeOptions,
    common::{
        types::{CelString, DYN_TYPE, INT_TYPE, STRING_TYPE},
        value::{CowVal, Val},
    },
    context::VariableResolver,
};
use serde_json::Value;
pub(crate) use value::{Data, data};

const MAX_CHARACTERS: usize = 2048;
const MAX_NESTING: u16 = 24;
/// How deep an expression may be and still be evaluated on its caller's stack.
const SHALLOW: usize = 8;
const OWN_STACK: usize = 32 << 20;
const MAX_ITERATIONS: u64 = 1_000_000;
/// Iterations and bytes are counted. This catches the rest, such as a costly pattern in a loop.
const MAX_TIME: Duration = Duration::from_secs(5);

static ENV: LazyLock<Arc<Env>> =
    LazyLock::new(|| Arc::new(environment().expect("no function is declared twice")));

/// The names that an expression may use.
#[derive(Clone, Copy)]
pub(crate) struct Names<'a> {
    pub variables: &'a [&'a str],
    pub steps: &'a [&'a str],
}

/// What a value depends on, and so whose labels it takes.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct Reads {
    pub inputs: bool,
    /// By their place in the spec.
    pub steps: BTreeSet<usize>,
}

/// The values that an expression sees.
#[derive(Default)]
pub(crate) struct Scope<'a> {
    pub variables: &'a [(&'a str, &'a Data)],
    /// The result of each step that has one.
    pub steps: &'a [Option<Data>],
}

pub(crate) struct Expression {
    tree: IdedExpr,
    depth: usize,
}

impl Expression {
    /// The error quotes names, and no other part of the source.
    pub fn compile(source: &str, names: Names, reads: &mut Reads) -> Result<Self, String> {
        if source.chars().nth(MAX_CHARACTERS).is_some() {
            return Err(format!("an expression may have at most {MAX_CHARACTERS} characters"));
        }
        let mut tree = on_own_stack(|| parse(source))?;
        let depth = bind::bind(&mut tree, names, reads)?;
        meter::charge_for(&mut tree, 1);
        Ok(Self { tree, depth })
    }

    /// The error may quote values, so it is material.
    pub fn evaluate(&self, scope: &Scope) -> Result<Value, String> {
        let evaluate = || {
            let deadline = Deadline::after(MAX_TIME);
            let mut context = Context::with_env(ENV.clone());
            context.set_variable_resolver(scope);
            context.set_interrupt(&deadline);
            value::json(&meter::bounded(|| context.resolve(&self.tree))?.map_err(explain)?)
        };
        if self.depth <= SHALLOW { evaluate() } else { on_own_stack(evaluate) }
    }
}

/// The parser and the interpreter recurse with large frames, and the caller's stack is not theirs to exhaust.
fn on_own_stack<T: Send>(work: impl FnOnce() -> Result<T, String> + Send) -> Result<T, String> {
    thread::scope(|scope| {
        thread::Builder::new().stack_size(OWN_STACK).spawn_scoped(scope, work).ok()?.join().ok()
    })
    .ok_or("the interpreter could not be run")?
}

impl VariableResolver for Scope<'_> {
    fn resolve<'b>(&'b self, name: &str) -> Option<CowVal<'b, 'b>> {
        let found: &'b Data = match name.strip_prefix(bind::STEP) {
            Some(index) => self.steps.get(index.parse::<usize>().ok()?)?.as_ref()?,
            None => self.variables.iter().find(|(known, _)| *known == name)?.1,
        };
        Some(CowVal::Borrowed(found.as_ref() as &dyn Val))
    }
}

fn parse(source: &str) -> Result<IdedExpr, String> {
    ENV.parser().max_recursion_depth(MAX_NESTING).parse(source).map_err(|faults| {
        match faults.errors.first() {
            Some(fault) if !fault.msg.contains("ecursion") && fault.pos.0 > 0 => {
                format!("it is not CEL, at line {}, column {}", fault.pos.0, fault.pos.1)
            }
            _ => format!("it nests or chains more than {MAX_NESTING} operations"),
        }
    })
}

fn explain(error: ExecutionError) -> String {
    match error {
        ExecutionError::Interrupted => format!("it took more than {} seconds", MAX_TIME.as_secs()),
        ExecutionError::IterationBudgetExceeded { limit } => format!("it needs more than {limit} iterations"),
        ExecutionError::NoSuchKey(key) => format!("there is no field \"{key}\"; test for one with has()"),
        other => other.to_string().chars().take(512).collect(),
    }
}

fn environment() -> Result<Env, DeclarationError> {
    let mut env = Env::stdlib();
    env.set_options(RuntimeOptions::default().with_max_iterations(MAX_ITERATIONS));
    env.add_extension(cel::extensions::strings)?;
    env.add_overload("json", "json_string", vec![STRING_TYPE], parse_json)?;
    env.add_overload(meter::FUNCTION, meter::FUNCTION, vec![DYN_TYPE, INT_TYPE], meter::charge)?;
    env.add_overload(order::FUNCTION, order::FUNCTION, vec![DYN_TYPE], order::ordered)?;
    Ok(env)
}

fn parse_json<'b, 'v>(arguments: Vec<CowVal<'b, 'v>>) -> Result<CowVal<'b, 'v>, ExecutionError> {
    let text = arguments.first().and_then(|text| text.downcast_ref::<CelString>()).map(CelString::inner);
    let parsed = serde_json::from_str(text.unwrap_or_default())
        .map_err(|error| ExecutionError::function_error("json", error))?;
    Ok(CowVal::Owned(data(parsed)))
}
