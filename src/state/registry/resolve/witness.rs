//! Resolves the claims about stores that are not SQL: web pages, objects, documents and vectors.

use compact_str::CompactString;

use super::values::{CallValues, Origin, Resolved, scalar};
use crate::state::claims::{Address, Fields};
use crate::state::codes;
use crate::state::registry::entry::{Assertion, Source};
use crate::state::registry::scalars::{AnyValue, Name};
use crate::state::values::json::Json;

impl CallValues<'_> {
    pub(super) fn assertion(&self, assertion: &Assertion) -> Resolved<(CompactString, Json)> {
        let origin = Origin::from(&assertion.value);
        let value = self.find(origin)?.ok_or_else(|| origin.fault(codes::KEY_VALUE_POINTER_MISSING, "is not there"))?;
        Ok((assertion.json_pointer.as_str().into(), scalar(origin, value)?))
    }

    pub(super) fn address(&self, source: &Source<Name>) -> Resolved<Address> {
        Ok(Address { text: self.string(source)?, is_from_the_call: !matches!(source, Source::Const(_)) })
    }

    pub(super) fn object(&self, origin: Origin<'_>) -> Resolved<Fields> {
        Ok(self.members(origin)?.into_iter().map(|(name, value)| (name.into(), value.clone())).collect())
    }

    pub(super) fn flat_object(&self, source: &Source<AnyValue>) -> Resolved<Fields> {
        let fields = self.object(source.into())?;
        match fields.iter().find(|(_, value)| !value.is_scalar()) {
            Some((name, _)) => Err(Origin::from(source)
                .fault(codes::REQUIRED_FIELDS_VALUE_NOT_SCALAR, format!("has an object or array at {name}"))),
            None => Ok(fields),
        }
    }
}
