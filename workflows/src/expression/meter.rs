//! Bounds an expression's memory, which the interpreter does not: `[s].map(a, a + a).map(a, a + a)…`
//! doubles at each call. Whatever is about to be copied is first passed through a function that counts it.

use std::{cell::Cell, mem};

use cel::{
    ExecutionError, IdedExpr,
    common::{
        ast::{CallExpr, EntryExpr, Expr, LiteralValue, operators},
        types::{CelBytes, CelInt, CelList, CelMap, CelOptional, CelString},
        value::{CowVal, Val},
    },
};

pub(super) const FUNCTION: &str = "@charge";
const MAX_BYTES: usize = 64 << 20;
/// What any value counts for, besides its text.
const VALUE_BYTES: usize = 32;
/// What the macros call their result. The interpreter appends to it in place.
pub(super) const ACCUMULATOR: &str = "@result";

thread_local! {
    /// The interpreter gives a function no state of its own. None, once the limit has been passed.
    static LEFT: Cell<Option<usize>> = const { Cell::new(None) };
}

/// `||` can swallow an error, so the count is looked at again afterwards.
pub(super) fn bounded<T>(evaluate: impl FnOnce() -> T) -> Result<T, String> {
    LEFT.set(Some(MAX_BYTES));
    let outcome = evaluate();
    LEFT.get()
        .map(|_| outcome)
        .ok_or_else(|| format!("it builds more than {} MiB of values", MAX_BYTES >> 20))
}

/// Makes one operation pay for what it copies. Its operands have been through here already.
pub(super) fn instrument(tree: &mut IdedExpr) -> Result<(), String> {
    match &mut tree.expr {
        Expr::List(list) => list.elements.iter_mut().for_each(|element| charge_for(element, 1)),
        Expr::Map(map) => {
            for entry in &mut map.entries {
                if let EntryExpr::MapEntry(entry) = &mut entry.expr {
                    charge_for(&mut entry.key, 1);
                    charge_for(&mut entry.value, 1);
                }
            }
        }
        Expr::Call(call) => {
            if let Some(times) = growth(call)? {
                let mut operands = call.target.as_deref_mut().into_iter().chain(&mut call.args);
                operands.next().into_iter().for_each(|first| charge_for(first, times));
                operands.for_each(|other| charge_for(other, 1));
            }
        }
        _ => {}
    }
    Ok(())
}

/// How many times larger than its first operand a call's result can be, if it can be larger at all.
fn growth(call: &CallExpr) -> Result<Option<usize>, String> {
    let operand = |index: usize| call.args.get(index).map(|operand| &operand.expr);
    let inserted = |index| match operand(index) {
        Some(Expr::Literal(LiteralValue::String(text))) => Ok(Some(1 + text.inner().len())),
        None => Ok(Some(1)),
        Some(_) => Err(format!("the text that {}() inserts must be written out, in quotes", call.func_name)),
    };
    match call.func_name.as_str() {
        operators::ADD if matches!(operand(0), Some(Expr::Ident(name)) if name == ACCUMULATOR) => Ok(None),
        operators::ADD => Ok(Some(1)),
        "join" => inserted(0),
        "replace" => inserted(1),
        "json" | "split" => Ok(Some(VALUE_BYTES / 2)),
        _ => Ok(None),
    }
}

pub(super) fn charge_for(tree: &mut IdedExpr, times: usize) {
    let times = IdedExpr { id: tree.id, expr: Expr::Literal(LiteralValue::Int((times as i64).into())) };
    let operand = IdedExpr { id: tree.id, expr: mem::take(&mut tree.expr) };
    tree.expr = Expr::Call(CallExpr { func_name: FUNCTION.into(), target: None, args: vec![operand, times] });
}

/// Returns its first argument, having counted it as many times as the second says.
pub(super) fn charge<'b, 'v>(mut arguments: Vec<CowVal<'b, 'v>>) -> Result<CowVal<'b, 'v>, ExecutionError> {
    let times = arguments.pop().and_then(|times| Some(*times.downcast_ref::<CelInt>()?.inner() as usize));
    let (value, times) = arguments.pop().zip(times).ok_or(ExecutionError::MissingArgumentOrTarget)?;
    LEFT.set(LEFT.get().and_then(|left| left.checked_sub(size(value.as_ref()).saturating_mul(times))));
    LEFT.get().map(|_| value).ok_or(ExecutionError::Interrupted)
}

fn size<'v>(value: &(dyn Val + 'v)) -> usize {
    let contents = if let Some(text) = value.downcast_ref::<CelString>() {
        text.inner().len()
    } else if let Some(bytes) = value.downcast_ref::<CelBytes>() {
        bytes.inner().len()
    } else if let Some(list) = value.downcast_ref::<CelList>() {
        list.inner().iter().map(|item| size(item.as_ref())).sum()
    } else if let Some(map) = value.downcast_ref::<CelMap>() {
        map.inner().iter().map(|(key, value)| size(key.inner()) + size(value.as_ref())).sum()
    } else {
        value.downcast_ref::<CelOptional>().and_then(CelOptional::inner).map_or(0, size)
    };
    VALUE_BYTES + contents
}
