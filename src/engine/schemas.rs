//! JSON Schemas of every format, generated from the types that read them.

use schemars::JsonSchema;
use schemars::generate::SchemaSettings;

use crate::contract::{Approval, Attestation, Findings, Manifest, Receipt, Target};
use crate::plan::{Handoff, Plan};
use crate::state::{BaselineFile, Certificate, registry_schema};
use crate::support::canonical;

/// The name and text of each file in `schemas/`.
pub fn schemas() -> Vec<(&'static str, String)> {
    fn of<T: JsonSchema>(settings: SchemaSettings) -> String {
        canonical::pretty(&settings.into_generator().into_root_schema_for::<T>())
    }
    // Crosscheck writes every field, null or not. People leave out what they do not need.
    let written = || SchemaSettings::draft2020_12().for_serialize();
    let read = SchemaSettings::draft2020_12;
    vec![
        ("approval.schema.json", of::<Approval>(written())),
        ("attestation.schema.json", of::<Attestation>(written())),
        ("baseline.schema.json", of::<BaselineFile>(read())),
        ("certificate.schema.json", of::<Certificate>(read())),
        ("crosscheck-receipt.schema.json", of::<Receipt>(written())),
        ("evidence-manifest.schema.json", of::<Manifest>(written())),
        ("findings.schema.json", of::<Findings>(written())),
        ("handoff.schema.json", of::<Handoff>(read())),
        ("plan.schema.json", of::<Plan>(read())),
        ("registry.schema.json", canonical::pretty(&registry_schema())),
        ("target.schema.json", of::<Target>(written())),
    ]
}
