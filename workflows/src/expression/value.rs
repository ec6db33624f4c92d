//! Between JSON and the interpreter's values.

use std::collections::HashMap;

use cel::common::{
    types::{CelBool, CelDouble, CelInt, CelList, CelMap, CelMapKey, CelNull, CelString, CelUInt},
    value::Val,
};
use serde_json::{Number, Value};

/// A value that expressions read in place.
pub(crate) type Data = Box<dyn Val>;

pub(crate) fn data(value: Value) -> Data {
    match value {
        Value::Null => Box::new(CelNull),
        Value::Bool(truth) => Box::new(CelBool::from(truth)),
        Value::Number(number) => match (number.as_i64(), number.as_u64()) {
            (Some(whole), _) => Box::new(CelInt::from(whole)),
            (None, Some(large)) => Box::new(CelUInt::from(large)),
            (None, None) => Box::new(CelDouble::from(number.as_f64().unwrap_or(f64::NAN))),
        },
        Value::String(text) => Box::new(CelString::from(text)),
        Value::Array(items) => Box::new(CelList::from(items.into_iter().map(data).collect::<Vec<_>>())),
        Value::Object(fields) => {
            let fields = fields.into_iter().map(|(key, value)| (CelMapKey::from(key), data(value)));
            Box::new(CelMap::from(fields.collect::<HashMap<_, _>>()))
        }
    }
}

pub(super) fn json(value: &cel::Value) -> Result<Value, String> {
    Ok(match value {
        cel::Value::Null => Value::Null,
        cel::Value::Bool(truth) => (*truth).into(),
        cel::Value::Int(whole) => (*whole).into(),
        cel::Value::UInt(whole) => (*whole).into(),
        cel::Value::Float(number) => {
            Number::from_f64(*number).ok_or("it gives a number that is not finite")?.into()
        }
        cel::Value::String(text) => text.as_str().into(),
        cel::Value::List(items) => items.iter().map(json).collect::<Result<_, _>>()?,
        cel::Value::Map(map) => {
            let mut fields: Vec<_> = map.map.iter().collect();
            fields.sort_by_key(|(key, _)| *key);
            let fields = fields.into_iter().map(|(key, value)| Ok((key.to_string(), json(value)?)));
            Value::Object(fields.collect::<Result<_, String>>()?)
        }
        _ => return Err("it gives a value that JSON cannot hold; after .? use orValue()".into()),
    })
}
