//! Why a check could not run at all, and the envelope that says so.

use std::fmt::{self, Display};

use serde_json::{Value, json};

use super::prose::fit;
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
        Refusal { code: self, message: fit(&one_line(&message.to_string()), 2048) }
    }

    pub(super) fn after(self, error: &Error) -> Refusal {
        self.because(format!("{}. {}.", error.cause(), error.next_step()))
    }

    /// The origin, category, severity and recommended action.
    fn diagnosis(self) -> [&'static str; 4] {
        const FILES: &str = super::codes::FILES.id;
        match self {
            Self::CliUsage
            | Self::ValidateRegistryUsage
            | Self::VerificationPolicyInvalid
            | Self::LanggraphCheckpointTrustGenericModeConflict => ["inputs", "bad_input", "low", "fix_cli_usage"],
            Self::RegistryReadFailed
            | Self::RegistryJsonSyntax
            | Self::RegistrySchemaInvalid
            | Self::RegistryDuplicateToolId => ["inputs", "bad_input", "medium", FILES],
            Self::EventsReadFailed => ["inputs", "bad_input", "high", FILES],
            Self::VerificationConnectorNotShipped => ["inputs", "bad_input", "high", "correct_verification_inputs"],
            Self::SqliteDatabaseOpenFailed | Self::PostgresClientSetupFailed => [
                "downstream_system_state",
                "downstream_execution_failure",
                "high",
                "fix_verification_database_connection",
            ],
            Self::ReceiptPersistFailed => ["downstream_system_state", "control_flow_problem", "high", "manual_review"],
            Self::InternalError => ["workflow_flow", "control_flow_problem", "high", "manual_review"],
        }
    }
}

impl Refusal {
    /// Which kind of refusal this is.
    pub fn code(&self) -> RefusalCode {
        self.code
    }

    /// The error envelope, version 2.
    pub fn envelope(&self) -> Value {
        let [origin, category, severity, action] = self.code.diagnosis();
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
