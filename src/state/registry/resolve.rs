//! Filling a registry entry in from one call's parameters.

use std::collections::BTreeMap;
use std::fmt::Display;

use crate::state::claims::{Address, Claim, Document, Expect, Fields, Join, Object, Page, Rows, Sql, Vector, Witness};
use crate::state::codes::{self, Code, Reason};
use crate::state::run::step::Part;
use crate::state::values::json::{Json, integer};

type Resolved<T> = Result<T, Reason>;

/// A part of a registry entry, and the parameters that its pointers point into.
#[derive(Clone, Copy)]
pub(crate) struct Entry<'a> {
    whole: &'a Json,
    spec: &'a Json,
    params: &'a Json,
}

impl<'a> Entry<'a> {
    pub(crate) fn of(verification: &'a Json, params: &'a Json) -> Self {
        Self { whole: verification, spec: verification, params }
    }

    /// The entry's claims, in the order of their ids.
    pub(crate) fn parts(self) -> Resolved<Vec<Part>> {
        let claim = match self.spec.word("kind") {
            "sql_effects" => return self.several("effects", Self::row),
            "sql_relational" => return self.several("checks", Self::relation),
            "sql_row" => Claim::Sql(self.row()?),
            "sql_row_absent" => Claim::Sql(self.absence()?),
            kind => Claim::Witness(Box::new(self.witness(kind)?)),
        };
        Ok(vec![Part::new(None, claim)])
    }

    fn several(self, key: &str, resolve: fn(Self) -> Resolved<Sql>) -> Resolved<Vec<Part>> {
        let mut parts: Vec<Part> = Vec::new();
        for entry in self.each(key) {
            let id = entry.spec.word("id");
            if parts.iter().any(|part| part.id.as_deref() == Some(id)) {
                return Err(codes::DUPLICATE_EFFECT_ID.because(format!("The registry has the id {id} twice")));
            }
            parts.push(Part::new(Some(id.into()), Claim::Sql(resolve(entry)?)));
        }
        parts.sort_by(|one, other| one.id.cmp(&other.id));
        Ok(parts)
    }

    fn row(self) -> Resolved<Sql> {
        let (rows, required) = (self.rows("table", "identityEq")?, self.at("requiredFields"));
        let fields = required
            .spec
            .part("columns")
            .members()
            .map_or_else(|| required.object(), |columns| self.columns(columns))?;
        fields.iter().try_for_each(|(field, _)| check_name(field))?;
        Ok(Sql::Row { rows, fields })
    }

    /// A column whose pointer finds nothing is not claimed, because a call may set only some.
    fn columns(self, columns: BTreeMap<&str, &'a Json>) -> Resolved<Fields> {
        let (mut fields, mut passed_over) = (Fields::new(), Vec::new());
        for (column, spec) in columns {
            match (Self { spec, ..self }).value() {
                Some(value) => fields.push((column.into(), value.clone())),
                None => passed_over.push((column, spec.word("pointer"))),
            }
        }
        // A parameter that was renamed or moved must not leave its column unchecked.
        let mut strays = Vec::new();
        if !passed_over.is_empty() {
            find_strays(self.params, &targets(self.whole, self.params), &mut strays);
        }
        for (name, value) in strays {
            let fault = match passed_over.iter().find(|(column, _)| letters(column).eq(letters(name))) {
                Some((column, at)) => format!("The call has {name}, and the registry looks for {column} at {at}"),
                None if fields.is_empty() && !matches!(value, Json::Object(_)) => {
                    format!("The call has {name}, and nothing that the registry has a column for")
                }
                None => continue,
            };
            return Err(codes::REQUIRED_FIELDS_POINTER_MISSING.because(fault));
        }
        Ok(fields)
    }

    fn absence(self) -> Resolved<Sql> {
        let (rows, filter) = (self.rows("table", "identityEq")?, self.distinct_pairs("filterEq")?);
        match filter.iter().find(|(column, _)| rows.key.iter().any(|(key, _)| key == column)) {
            Some((column, _)) => {
                Err(codes::FILTER_EQ_OVERLAPS_IDENTITY.because(format!("{column} is in both identityEq and filterEq")))
            }
            None => Ok(Sql::Absent { rows, filter }),
        }
    }

    fn relation(self) -> Resolved<Sql> {
        Ok(match self.spec.word("checkKind") {
            "related_exists" => Sql::Related(self.rows("childTable", "matchEq")?),
            "aggregate" => {
                let table = self.at("table").table()?;
                let rows = Rows { table, key: self.each("whereEq").map(Self::pair).collect::<Resolved<_>>()? };
                let sum = match self.spec.word("fn") {
                    "SUM" => Some(self.optional("sumColumn", Self::column)?.ok_or_else(|| {
                        codes::RELATIONAL_SUM_COLUMN_REQUIRED.because("The registry has a SUM with no sumColumn")
                    })?),
                    _ => None,
                };
                Sql::Aggregate { rows, sum, expect: self.at("expect").expectation()? }
            }
            "join_count" => {
                let side = |side, table| {
                    let pairs = self.each("whereEq").filter(|pair| pair.spec.word("tableSide") == side);
                    Resolved::Ok(Rows { table, key: pairs.map(Self::pair).collect::<Resolved<_>>()? })
                };
                let (left, right) = (self.at("leftTable").table()?, self.at("rightTable").table()?);
                let on = [self.at("join").at("leftColumn").column()?, self.at("join").at("rightColumn").column()?];
                let join = Box::new(Join { left: side("left", left)?, right: side("right", right)?, on });
                Sql::JoinCount { join, expect: self.at("expect").expectation()? }
            }
            _ => {
                let left = self.rows("anchorTable", "filterEqAnchor")?;
                let right = self.rows("lookupTable", "filterEqLookup")?;
                let on = [self.at("anchorColumn").column()?, self.at("lookupColumn").column()?];
                let presence = self.at("lookupPresenceColumn").column()?;
                Sql::NoOrphans { join: Box::new(Join { left, right, on }), presence }
            }
        })
    }

    fn witness(self, kind: &str) -> Resolved<Witness> {
        let assertion = |entry: Self| {
            let value = entry.at("value");
            let given = value.value().ok_or_else(|| value.fault(codes::KEY_VALUE_POINTER_MISSING, "is not there"))?;
            Ok((entry.spec.word("jsonPointer").to_owned(), value.scalar(given)?))
        };
        Ok(match kind {
            "http_witness" => Witness::Http(Page {
                url: self.at("url").address()?,
                posts: self.spec.word("method") == "POST",
                status: self.optional("expectedStatus", |status| status.whole_number(100, 599))?.unwrap_or(200),
                assertions: self.each("assertions").map(assertion).collect::<Resolved<_>>()?,
            }),
            "object_storage_object" => Witness::Object(Object {
                bucket: self.at("bucket").string()?,
                key: self.at("key").string()?,
                endpoint: self.optional("endpoint", Self::address)?,
                size: self.optional("expectSizeBytes", |size| size.whole_number(0, i64::MAX))?,
                etag: self.optional("expectEtag", Self::string)?,
                sha256: self.optional("expectSha256", Self::string)?,
            }),
            "mongo_document" => Witness::Mongo(Document {
                collection: self.at("collection").string()?,
                filter: self.at("filterPointer").object()?,
                fields: self.at("requiredFields").flat_object()?,
            }),
            _ => Witness::Vector(Vector {
                provider: self.spec.word("provider").into(),
                id: self.at("documentId").string()?,
                index: self.at("indexName").string()?,
                namespace: self.optional("namespace", Self::string)?,
                host: self.optional("host", Self::address)?,
                metadata: self.optional("metadataEq", Self::flat_object)?,
                sha256: self.optional("expectPayloadSha256", Self::string)?,
            }),
        })
    }

    fn at(self, key: &str) -> Self {
        Self { spec: self.spec.part(key), ..self }
    }

    fn each(self, key: &str) -> impl Iterator<Item = Self> {
        self.spec.part(key).items().iter().map(move |spec| Self { spec, ..self })
    }

    fn optional<T>(self, key: &str, resolve: impl FnOnce(Self) -> Resolved<T>) -> Resolved<Option<T>> {
        self.spec.get(key).map(|spec| resolve(Self { spec, ..self })).transpose()
    }

    fn value(self) -> Option<&'a Json> {
        self.spec.get("const").or_else(|| self.params.at(self.spec.word("pointer")))
    }

    /// A pointer to null has found nothing. The operator's own constant null is a value.
    fn present(self, otherwise: &'static Code) -> Resolved<&'a Json> {
        let value = self.value().filter(|value| !matches!(value, Json::Null) || self.spec.get("const").is_some());
        value.ok_or_else(|| self.fault(otherwise, "is not there, or is null"))
    }

    fn fault(self, code: &'static Code, fault: impl Display) -> Reason {
        code.because(match self.spec.get("const") {
            Some(constant) => format!("The registry's {constant} {fault}"),
            None => format!("The call's parameter {} {fault}", self.spec.word("pointer")),
        })
    }

    fn string(self) -> Resolved<String> {
        match self.present(codes::STRING_SPEC_POINTER_MISSING)?.as_str() {
            None => Err(self.fault(codes::STRING_SPEC_TYPE, "is not a string")),
            Some("") => Err(self.fault(codes::STRING_SPEC_EMPTY, "is empty")),
            Some(text) => Ok(text.into()),
        }
    }

    fn address(self) -> Resolved<Address> {
        Ok(Address { text: self.string()?, is_the_agents: self.spec.get("const").is_none() })
    }

    fn table(self) -> Resolved<String> {
        let table = self.string().map_err(|reason| codes::TABLE_POINTER_INVALID.because(reason.message))?;
        table.splitn(2, '.').try_for_each(check_name)?;
        Ok(table)
    }

    fn column(self) -> Resolved<String> {
        self.string().and_then(|column| check_name(&column).map(|()| column))
    }

    fn scalar(self, value: &Json) -> Resolved<Json> {
        let scalar = value.is_scalar().then(|| value.clone());
        scalar.ok_or_else(|| self.fault(codes::KEY_VALUE_NOT_SCALAR, "is an object or an array"))
    }

    fn pair(self) -> Resolved<(String, Json)> {
        let (column, value) = (self.at("column").column()?, self.at("value"));
        Ok((column, value.scalar(value.present(codes::KEY_VALUE_POINTER_MISSING)?)?))
    }

    fn distinct_pairs(self, key: &str) -> Resolved<Fields> {
        let mut pairs = Fields::with_capacity(self.spec.part(key).items().len());
        for pair in self.each(key) {
            let (column, value) = pair.pair()?;
            match pairs.binary_search_by(|(known, _)| known.cmp(&column)) {
                Ok(_) => return Err(codes::EQUALITY_DUPLICATE_COLUMN.because(format!("{key} has {column} twice"))),
                Err(place) => pairs.insert(place, (column, value)),
            }
        }
        Ok(pairs)
    }

    fn rows(self, table: &str, key: &str) -> Resolved<Rows> {
        Ok(Rows { table: self.at(table).table()?, key: self.distinct_pairs(key)? })
    }

    fn object(self) -> Resolved<Fields> {
        let members = self.present(codes::REQUIRED_FIELDS_POINTER_MISSING)?.members();
        let members = members.ok_or_else(|| self.fault(codes::REQUIRED_FIELDS_NOT_OBJECT, "is not an object"))?;
        let mut fields = Fields::with_capacity(members.len());
        fields.extend(members.into_iter().map(|(name, value)| (name.into(), value.clone())));
        Ok(fields)
    }

    fn flat_object(self) -> Resolved<Fields> {
        let fields = self.object()?;
        match fields.iter().find(|(_, value)| !value.is_scalar()) {
            Some((name, _)) => {
                Err(self.fault(codes::REQUIRED_FIELDS_VALUE_NOT_SCALAR, format!("has an object or array at {name}")))
            }
            None => Ok(fields),
        }
    }

    fn whole_number(self, least: i64, most: i64) -> Resolved<i64> {
        let Json::Number(digits) = self.present(codes::KEY_VALUE_POINTER_MISSING)? else {
            return Err(self.fault(codes::KEY_VALUE_NOT_SCALAR, "is not a number"));
        };
        let out_of_range =
            || self.fault(codes::KEY_VALUE_SPEC_INVALID, format!("is not a whole number from {least} to {most}"));
        integer(digits).filter(|number| (least..=most).contains(number)).ok_or_else(out_of_range)
    }

    fn expectation(self) -> Resolved<Expect> {
        match self.at("value").value() {
            Some(Json::Number(digits)) => Ok(Expect { op: self.spec.word("op").into(), value: digits.clone() }),
            _ => Err(self.at("value").fault(codes::RELATIONAL_EXPECT_VALUE_INVALID, "is not a number")),
        }
    }
}

/// The parameters that an entry's pointers find.
fn targets<'a>(spec: &Json, params: &'a Json) -> Vec<&'a Json> {
    match (spec, spec.get("pointer").and_then(Json::as_str)) {
        (_, Some(pointer)) => params.at(pointer).into_iter().collect(),
        (Json::Object(members), _) => members.iter().flat_map(|(_, part)| targets(part, params)).collect(),
        _ => spec.items().iter().flat_map(|part| targets(part, params)).collect(),
    }
}

/// The members, at any depth, that lie in no target.
fn find_strays<'a>(object: &'a Json, targets: &[&Json], strays: &mut Vec<(&'a str, &'a Json)>) {
    let Json::Object(members) = object else { return };
    for (name, value) in members.iter().filter(|(_, value)| !targets.iter().any(|target| std::ptr::eq(*target, value)))
    {
        strays.push((name, value));
        find_strays(value, targets, strays);
    }
}

fn letters(name: &str) -> impl Iterator<Item = char> {
    name.chars().filter(|c| c.is_alphanumeric()).flat_map(char::to_lowercase)
}

fn check_name(name: &str) -> Resolved<()> {
    let is_a_name = name.starts_with(|c: char| c == '_' || c.is_alphabetic())
        && name.chars().all(|c| c == '_' || c.is_alphanumeric());
    let fault = || format!("{} is not a name: use letters, digits and _", Json::from(name));
    if is_a_name { Ok(()) } else { Err(codes::INVALID_IDENTIFIER.because(fault())) }
}
