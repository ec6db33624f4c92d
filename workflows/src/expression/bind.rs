//! Checks every name in an expression, and notes what it reads.

use cel::{
    IdedExpr,
    common::ast::{CallExpr, EntryExpr, Expr, LiteralValue, operators},
};

use super::{Names, Reads, meter, order};

/// `steps.NAME` becomes this and the step's place, so that nothing can read a step that it does not name.
pub(super) const STEP: &str = "@step";
const STEP_FIELDS: [&str; 3] = ["output", "state", "errors"];
const MAX_DEPTH: usize = 64;

/// Those whose cost is known, besides operators and macros.
const FUNCTIONS: &str = "bool contains double endsWith hasValue int join json lowerAscii matches orValue replace \
    size split startsWith string substring trim type upperAscii";
const TYPES: [&str; 7] = ["bool", "double", "int", "list", "map", "null_type", "string"];

/// Returns the depth of the tree.
pub(super) fn bind(tree: &mut IdedExpr, names: Names, reads: &mut Reads) -> Result<usize, String> {
    let mut binder = Binder { names, reads, locals: Vec::new(), deepest: 0 };
    binder.visit(tree, 0).map(|()| binder.deepest)
}

struct Binder<'a> {
    names: Names<'a>,
    reads: &'a mut Reads,
    locals: Vec<String>,
    deepest: usize,
}

impl Binder<'_> {
    fn visit(&mut self, tree: &mut IdedExpr, depth: usize) -> Result<(), String> {
        if depth > MAX_DEPTH {
            return Err(format!("it chains more than {MAX_DEPTH} operations"));
        }
        if let Some(name) = self.step_named(&tree.expr) {
            let index = self.step(name)?;
            tree.expr = Expr::Ident(format!("{STEP}{index}"));
            return Ok(());
        }
        let depth = depth + 1;
        self.deepest = self.deepest.max(depth);
        match &mut tree.expr {
            Expr::Ident(name) => self.variable(name)?,
            Expr::Select(select) => {
                let is_of_step = self.step_named(&select.operand.expr).is_some();
                self.visit(&mut select.operand, depth)?;
                if is_of_step && !STEP_FIELDS.contains(&select.field.as_str()) {
                    return Err(format!(
                        "a step has no \"{}\"; it has {}",
                        select.field,
                        STEP_FIELDS.join(", ")
                    ));
                }
            }
            Expr::Call(call) => {
                check_function(call)?;
                for operand in call.target.as_deref_mut().into_iter().chain(&mut call.args) {
                    self.visit(operand, depth)?;
                }
            }
            Expr::List(list) => {
                list.elements.iter_mut().try_for_each(|element| self.visit(element, depth))?
            }
            Expr::Map(map) => {
                for entry in &mut map.entries {
                    if let EntryExpr::MapEntry(entry) = &mut entry.expr {
                        self.visit(&mut entry.key, depth)?;
                        self.visit(&mut entry.value, depth)?;
                    }
                }
            }
            // A list macro has the author's text only in its range and its step. Any other would hide what it reads.
            Expr::Comprehension(each) if each.accu_var != meter::ACCUMULATOR => {
                return Err("there is no optMap() or optFlatMap(); use has() or orValue()".into());
            }
            Expr::Comprehension(each) => {
                self.visit(&mut each.iter_range, depth)?;
                order::impose_on(&mut each.iter_range);
                let outer = self.locals.len();
                self.locals.extend([each.iter_var.clone(), each.accu_var.clone()]);
                self.visit(&mut each.loop_step, depth)?;
                self.locals.truncate(outer);
            }
            Expr::Literal(_) => {}
            Expr::Struct(_) | Expr::Unspecified => return Err("there are no message types; use a map".into()),
        }
        meter::instrument(tree)
    }

    /// The NAME in `steps.NAME` or `steps['NAME']`.
    fn step_named<'e>(&self, expr: &'e Expr) -> Option<&'e str> {
        let (owner, name) = match expr {
            Expr::Select(select) if !select.test => (&*select.operand, select.field.as_str()),
            Expr::Call(CallExpr { func_name, args, .. }) if func_name == operators::INDEX => {
                let [owner, IdedExpr { expr: Expr::Literal(LiteralValue::String(name)), .. }] = &args[..]
                else {
                    return None;
                };
                (owner, name.inner())
            }
            _ => return None,
        };
        matches!(&owner.expr, Expr::Ident(owner) if owner == "steps" && !self.locals.contains(owner))
            .then_some(name)
    }

    fn step(&mut self, name: &str) -> Result<usize, String> {
        let steps = self.names.steps;
        let Some(index) = steps.iter().position(|step| *step == name) else {
            let dashed = steps.iter().find(|step| step.split('-').next() == Some(name));
            let advice = dashed.map(|step| format!("; a name with a dash is written steps['{step}']"));
            return Err(format!("there is no step \"{name}\"{}", advice.unwrap_or_default()));
        };
        self.reads.steps.insert(index);
        Ok(index)
    }

    fn variable(&mut self, name: &String) -> Result<(), String> {
        let Names { variables, steps } = self.names;
        match name.as_str() {
            _ if self.locals.contains(name) => {}
            known if variables.contains(&known) => self.reads.inputs |= known == "inputs",
            known if TYPES.contains(&known) => {}
            "steps" if !steps.is_empty() => return Err("name one step, as in steps.NAME.output".into()),
            _ => {
                let known: Vec<_> = variables.iter().copied().chain(steps.first().map(|_| "steps")).collect();
                return Err(format!("there is no \"{name}\" here, only {}", known.join(", ")));
            }
        }
        Ok(())
    }
}

fn check_function(CallExpr { func_name: name, .. }: &CallExpr) -> Result<(), String> {
    let is_operator = name.contains(|symbol: char| !symbol.is_alphanumeric() && symbol != '_');
    if is_operator || FUNCTIONS.split(' ').any(|known| known == name) {
        return Ok(());
    }
    Err(format!("there is no function \"{name}\"; the functions are {}", FUNCTIONS.replace(' ', ", ")))
}
