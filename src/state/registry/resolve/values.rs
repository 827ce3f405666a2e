//! Looks up one value of a registry entry: a constant, an argument of the call or a part of its result.

use std::cell::OnceCell;
use std::collections::BTreeMap;
use std::fmt::Display;
use std::ops::RangeInclusive;

use serde_json::value::RawValue;

use crate::state::codes::{self, Code, Reason};
use crate::state::registry::arguments::Arguments;
use crate::state::registry::entry::Source;
use crate::state::registry::scalars::{Name, Number};
use crate::state::values::json::{Json, integer};
use crate::state::values::result::ToolResult;

/// Fails with the reason why the call's claim cannot be worked out.
pub(super) type Resolved<T> = Result<T, Reason>;

/// Says where a value comes from, as a [`Source`] does, but without its type.
#[derive(Clone, Copy)]
pub(super) enum Origin<'a> {
    Const(&'a Json),
    Argument(&'a str),
    Result(&'a str),
}

impl<'a, T: AsRef<Json>> From<&'a Source<T>> for Origin<'a> {
    fn from(source: &'a Source<T>) -> Self {
        match source {
            Source::Const(value) => Self::Const(value.as_ref()),
            Source::Pointer(pointer) => Self::Argument(&pointer.0),
            Source::Result(pointer) => Self::Result(&pointer.0),
        }
    }
}

impl Origin<'_> {
    pub(super) fn fault(self, code: &'static Code, fault: impl Display) -> Reason {
        code.because(match self {
            Self::Const(constant) => format!("The registry's {constant} {fault}"),
            Self::Argument(pointer) => format!("The call's parameter {pointer} {fault}"),
            Self::Result(pointer) => format!("The result's {pointer} {fault}"),
        })
    }
}

/// The arguments and the result of one call.
pub(super) struct CallValues<'a> {
    pub(super) arguments: Arguments<'a>,
    raw_result: Option<&'a RawValue>,
    /// Most entries never look at the result, so it is parsed only when one does.
    result: OnceCell<ToolResult>,
}

impl<'a> CallValues<'a> {
    pub(super) fn new(arguments: &'a Json, result: Option<&'a RawValue>) -> Self {
        Self { arguments: Arguments::new(arguments), raw_result: result, result: OnceCell::new() }
    }

    /// Only an argument may be missing. A result that lacks the value leaves the call unknown.
    pub(super) fn find<'s>(&'s self, origin: Origin<'s>) -> Resolved<Option<&'s Json>> {
        match origin {
            Origin::Const(value) => Ok(Some(value)),
            Origin::Argument(pointer) => Ok(self.arguments.take(pointer)),
            Origin::Result(pointer) => {
                let raw =
                    self.raw_result.ok_or_else(|| codes::RESULT_MISSING.because("The call has no recorded result"))?;
                let found = self.result.get_or_init(|| ToolResult::parse(raw)).at(pointer);
                found.map(Some).ok_or_else(|| origin.fault(codes::RESULT_MISSING, "is not there"))
            }
        }
    }

    /// A pointer to null has found nothing. The operator's own constant null is a value.
    pub(super) fn present<'s>(&'s self, origin: Origin<'s>, otherwise: &'static Code) -> Resolved<&'s Json> {
        let value =
            self.find(origin)?.filter(|value| !matches!(value, Json::Null) || matches!(origin, Origin::Const(_)));
        value.ok_or_else(|| origin.fault(otherwise, "is not there, or is null"))
    }

    pub(super) fn text<'s>(&'s self, source: &'s Source<Name>) -> Resolved<&'s str> {
        let origin = Origin::from(source);
        match self.present(origin, codes::STRING_SPEC_POINTER_MISSING)?.as_str() {
            None => Err(origin.fault(codes::STRING_SPEC_TYPE, "is not a string")),
            Some("") => Err(origin.fault(codes::STRING_SPEC_EMPTY, "is empty")),
            Some(text) => Ok(text),
        }
    }

    pub(super) fn string(&self, source: &Source<Name>) -> Resolved<String> {
        self.text(source).map(String::from)
    }

    pub(super) fn members<'s>(&'s self, origin: Origin<'s>) -> Resolved<BTreeMap<&'s str, &'s Json>> {
        let members = self.present(origin, codes::REQUIRED_FIELDS_POINTER_MISSING)?.members();
        members.ok_or_else(|| origin.fault(codes::REQUIRED_FIELDS_NOT_OBJECT, "is not an object"))
    }

    pub(super) fn whole_number(&self, source: &Source<Number>, range: RangeInclusive<i64>) -> Resolved<i64> {
        let origin = Origin::from(source);
        let Json::Number(digits) = self.present(origin, codes::KEY_VALUE_POINTER_MISSING)? else {
            return Err(origin.fault(codes::KEY_VALUE_NOT_SCALAR, "is not a number"));
        };
        integer(digits).filter(|number| range.contains(number)).ok_or_else(|| {
            let fault = format!("is not a whole number from {} to {}", range.start(), range.end());
            origin.fault(codes::KEY_VALUE_SPEC_INVALID, fault)
        })
    }
}

pub(super) fn scalar(origin: Origin<'_>, value: &Json) -> Resolved<Json> {
    let scalar = value.is_scalar().then(|| value.clone());
    scalar.ok_or_else(|| origin.fault(codes::KEY_VALUE_NOT_SCALAR, "is an object or an array"))
}

/// Treats a list that the entry leaves out as an empty one.
pub(super) fn listed<T>(list: Option<&Vec<T>>) -> &[T] {
    list.map_or(&[], Vec::as_slice)
}
