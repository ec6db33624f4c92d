//! Makes a macro take a map's keys in order. The interpreter's own order differs from one run to the next.

use std::mem;

use cel::{
    ExecutionError, IdedExpr,
    common::{
        ast::{CallExpr, Expr},
        types::{CelList, CelMap},
        value::CowVal,
    },
};

pub(super) const FUNCTION: &str = "@ordered";

pub(super) fn impose_on(range: &mut IdedExpr) {
    let operand = IdedExpr { id: range.id, expr: mem::take(&mut range.expr) };
    range.expr = Expr::Call(CallExpr { func_name: FUNCTION.into(), target: None, args: vec![operand] });
}

/// A map's keys as a sorted list, and anything else as it is.
pub(super) fn ordered<'b, 'v>(mut arguments: Vec<CowVal<'b, 'v>>) -> Result<CowVal<'b, 'v>, ExecutionError> {
    let range = arguments.pop().ok_or(ExecutionError::MissingArgumentOrTarget)?;
    let Some(map) = range.downcast_ref::<CelMap>() else { return Ok(range) };
    let mut keys: Vec<_> = map.inner().keys().collect();
    keys.sort_unstable();
    let keys: Vec<_> = keys.into_iter().map(|key| key.inner().clone_as_boxed()).collect();
    Ok(CowVal::Owned(Box::new(CelList::from(keys))))
}
