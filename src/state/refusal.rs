//! Why a check could not run at all, and the envelope that says so.

use std::fmt::{self, Display};

use serde_json::{Value, json};

use crate::state::values::prose::sanitize;
use crate::support::error::Error;
use crate::support::text::one_line;

/// The operational codes of the error envelope.
#[derive(Clone, Copy, Debug, PartialEq, Eq, serde::Serialize)]
#[serde(rename_all = "SCREAMING_SNAKE_CASE")]
#[non_exhaustive]
pub enum RefusalCode {
    /// The flags or the coverage budget are wrong.
    CliUsage,
    /// The flags of `validate-registry` are wrong.
    ValidateRegistryUsage,
    /// The window and the interval do not fit together.
    VerificationPolicyInvalid,
    /// The events have checkpoints, and the check was not asked to trust checkpoints.
    LanggraphCheckpointTrustGenericModeConflict,
    /// The registry cannot be read.
    RegistryReadFailed,
    /// The registry is not JSON.
    RegistryJsonSyntax,
    /// The registry does not have the registry's shape.
    RegistrySchemaInvalid,
    /// The registry has a tool twice.
    RegistryDuplicateToolId,
    /// The events cannot be read.
    EventsReadFailed,
    /// This build cannot read that kind of database.
    VerificationConnectorNotShipped,
    /// The SQLite file cannot be opened.
    SqliteDatabaseOpenFailed,
    /// PostgreSQL cannot be reached, or refuses the login.
    PostgresClientSetupFailed,
    /// The run's receipt cannot be written.
    ReceiptPersistFailed,
    /// The flags or the input file of `activate` are wrong.
    BootstrapUsage,
    /// That input does not have its shape.
    BootstrapInputInvalid,
    /// The pack's folder exists.
    BootstrapOutExists,
    /// The completion has no tool call.
    BootstrapNoToolCalls,
    /// A call's arguments are not a JSON object.
    BootstrapToolCallArgumentsInvalid,
    /// A call maps to no row, or its row is not present or absent as expected.
    BootstrapQuickNotPass,
    /// The flags of `crossing` are wrong.
    CrossingUsage,
    /// The flags of `compare` are wrong.
    CompareUsage,
    /// A certificate cannot be read.
    CompareInputReadFailed,
    /// A certificate is not JSON.
    CompareInputJsonSyntax,
    /// A file is not a certificate of version 3.
    CompareInputSchemaInvalid,
    /// The certificates are of different workflows.
    CompareWorkflowIdMismatch,
    /// The flags of `enforce` or the baseline file are wrong.
    EnforceUsage,
    /// The baseline has no entry for the workflow.
    EnforceBaselineRequired,
    /// The result differs from the baseline.
    VerificationOutputLockMismatch,
    /// The signing key is not an Ed25519 key in PKCS#8 PEM.
    BundleSignaturePrivateKeyInvalid,
    /// A file of a run bundle, or the key, cannot be read.
    BundleSignatureMissingArtifact,
    /// `agent-run.json` does not have its shape.
    BundleSignatureManifestInvalid,
    /// `agent-run.json` is not of version 1 or 2.
    BundleSignatureManifestUnsupportedVersion,
    /// The run bundle is not signed.
    BundleSignatureUnsignedManifest,
    /// A file of the bundle was changed.
    BundleSignatureArtifactIntegrity,
    /// The signature file does not have its shape.
    BundleSignatureSidecarInvalid,
    /// The signature is over other bytes.
    BundleSignatureSignedHashMismatch,
    /// Another key signed the bundle.
    BundleSignaturePublicKeyMismatch,
    /// The signature does not verify.
    BundleSignatureCryptoInvalid,
    /// The database cannot be read for a snapshot.
    SnapshotFailed,
    /// The snapshot is missing or damaged, or is no snapshot.
    SnapshotReadFailed,
    /// The snapshot was taken from another database.
    SnapshotOfAnotherDatabase,
    /// A file that was asked for cannot be written.
    OutputWriteFailed,
    /// The check was interrupted, or has a bug.
    InternalError,
}

/// A check that gave no certificate.
#[derive(Clone, Debug)]
pub struct Refusal {
    code: RefusalCode,
    message: String,
}

impl RefusalCode {
    /// A refusal with this code. The message names the cause and the next step.
    pub fn because(self, message: impl Display) -> Refusal {
        Refusal { code: self, message: sanitize(&one_line(&message.to_string()), 2048) }
    }

    /// A refusal with this code, for an error from elsewhere in the library.
    pub fn after(self, error: &Error) -> Refusal {
        self.because(format!("{}. {}.", error.cause(), error.next_step()))
    }

    fn diagnosis(self) -> Diagnosis {
        const FIX_FILES: &str = crate::state::codes::FILES.id;
        const STORE: &str = "downstream_system_state";
        let bad_input = |severity, action| Diagnosis { origin: "inputs", category: "bad_input", severity, action };
        let needs_review = |origin, category| Diagnosis { origin, category, severity: "high", action: "manual_review" };
        match self {
            Self::CliUsage
            | Self::ValidateRegistryUsage
            | Self::BootstrapUsage
            | Self::BootstrapOutExists
            | Self::CrossingUsage
            | Self::CompareUsage
            | Self::EnforceUsage
            | Self::EnforceBaselineRequired
            | Self::VerificationPolicyInvalid
            | Self::LanggraphCheckpointTrustGenericModeConflict => bad_input("low", "fix_cli_usage"),
            Self::VerificationOutputLockMismatch | Self::BootstrapQuickNotPass => {
                needs_review(STORE, "state_inconsistency")
            }
            Self::EventsReadFailed => bad_input("high", FIX_FILES),
            Self::VerificationConnectorNotShipped => bad_input("high", "correct_verification_inputs"),
            Self::SqliteDatabaseOpenFailed | Self::SnapshotFailed | Self::PostgresClientSetupFailed => Diagnosis {
                origin: STORE,
                category: "downstream_execution_failure",
                severity: "high",
                action: "fix_verification_database_connection",
            },
            Self::ReceiptPersistFailed | Self::OutputWriteFailed => needs_review(STORE, "control_flow_problem"),
            Self::InternalError => needs_review("workflow_flow", "control_flow_problem"),
            _ => bad_input("medium", FIX_FILES),
        }
    }
}

/// How the error envelope classifies a refusal, in the format's own words.
struct Diagnosis {
    origin: &'static str,
    category: &'static str,
    severity: &'static str,
    action: &'static str,
}

/// Turns an error from elsewhere in the library into a refusal.
pub(crate) trait OrRefuse<T> {
    fn or_refuse(self, code: RefusalCode) -> Result<T, Refusal>;
}

impl<T> OrRefuse<T> for Result<T, Error> {
    fn or_refuse(self, code: RefusalCode) -> Result<T, Refusal> {
        self.map_err(|error| code.after(&error))
    }
}

impl Refusal {
    /// Which kind of refusal this is.
    pub fn code(&self) -> RefusalCode {
        self.code
    }

    /// The error envelope, version 2.
    pub fn envelope(&self) -> Value {
        let Diagnosis { origin, category, severity, action } = self.code.diagnosis();
        json!({
            "schemaVersion": 2,
            "kind": "execution_truth_layer_error",
            "code": self.code,
            "message": self.message,
            "failureDiagnosis": {
                "summary": self.message,
                "primaryOrigin": origin,
                "confidence": "high",
                "evidence": [{ "referenceCode": self.code }],
                "actionableFailure":
                    { "category": category, "severity": severity, "recommendedAction": action, "automationSafe": false },
            },
        })
    }
}

impl Display for Refusal {
    fn fmt(&self, out: &mut fmt::Formatter<'_>) -> fmt::Result {
        out.write_str(&self.message)
    }
}

impl std::error::Error for Refusal {}
