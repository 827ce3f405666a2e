//! The one table of reason codes, from which every status and diagnosis follows.

use compact_str::CompactString;

use crate::state::values::prose::redact;
use crate::support::text::shorten;

/// How a step stands. The order is that in which a diagnosis picks its step.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, serde::Serialize)]
#[serde(rename_all = "snake_case")]
pub(crate) enum Status {
    #[serde(rename = "incomplete_verification")]
    Incomplete,
    Missing,
    Inconsistent,
    #[serde(rename = "partially_verified")]
    Partial,
    Uncertain,
    Verified,
}

impl Status {
    /// A store was read, and does not hold what is claimed.
    pub(crate) fn is_contradicted(self) -> bool {
        matches!(self, Self::Missing | Self::Inconsistent)
    }
}

/// What stands in the way of trust. The first that applies is reported.
#[derive(
    Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, serde::Deserialize, serde::Serialize, schemars::JsonSchema,
)]
#[serde(rename_all = "snake_case")]
pub(crate) enum Blocker {
    IngestEmpty,
    IngestUnstructured,
    EventSequence,
    ControlFlowContext,
    RegistryUnknownTool,
    RegistryResolution,
    WitnessUnavailable,
    DatabaseAccess,
    TimingOrWindow,
    StateMismatch,
    VerificationIncomplete,
    None,
    PreviewLane,
    Unclassified,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) struct Action {
    pub(crate) id: &'static str,
    pub(crate) text: &'static str,
}

macro_rules! actions {
    ($($name:ident $id:literal $text:literal)*) => { $(pub(crate) const $name: Action = Action { id: $id, text: $text };)* };
}

actions! {
    NOTHING   "none"                                 "Nothing needs doing."
    REVIEW    "manual_review"                        "Find out whether the store or the agent's account is wrong."
    RECONCILE "reconcile_downstream_state"           "Make the write happen, or correct the claim, then check again."
    DEDUPE    "deduplicate"                          "Remove the duplicates, or give the registry a key that is unique."
    CONNECT   "improve_read_connectivity"            "Check that the store can be read and has these names, then check again."
    INPUTS    "correct_verification_inputs"          "Correct the registry, the call's parameters or the environment."
    ALIGN     "align_tool_observations"              "Give each different call a seq of its own."
    INGEST    "fix_event_ingest_and_steps"           "Correct the events file or the workflow id."
    ORDER     "fix_event_sequence_order"             "Record the calls in the order of their seq."
    CONTEXT   "fix_run_context_controls"             "Repair what went wrong earlier in the run, then run the agent again."
    DESCRIBE  "correct_verification_inputs"          "Say what this tool claims in a registry, and use `check --capture`."
    ACCOUNT   "manual_review"                        "Find out what made this change. If it is not the agent's, leave it out with --ignore."
    SNAPSHOT  "correct_verification_inputs"          "Take a snapshot of this table before the run, and give it with --before."
    RETRY     "manual_review"                        "Find out why the calls failed, then run the agent again."
    COMPARE   "fix_event_ingest_and_steps"           "Record the calls that write, or give a snapshot with --before to show that nothing changed."
    FILES     "fix_registry_events_or_compare_files" "If the claim itself is wrong, correct the registry or the events."
}

#[derive(Debug, PartialEq, Eq)]
pub(crate) struct Code {
    pub(crate) name: &'static str,
    pub(crate) status: Status,
    pub(crate) category: &'static str,
    pub(crate) action: Action,
    pub(crate) blocker: Blocker,
}

pub(crate) const AMBIGUOUS: &str = "ambiguous";

macro_rules! codes {
    ($($status:ident $category:tt $action:ident $blocker:ident: $($name:ident)*;)*) => {$($(
        #[cfg_attr(not(feature = "mongodb"), allow(dead_code))]
        pub(crate) const $name: &Code = &Code {
            name: stringify!($name),
            status: Status::$status,
            category: $category,
            action: $action,
            blocker: Blocker::$blocker,
        };
    )*)*};
}

codes! {
    Missing AMBIGUOUS RECONCILE None: ROW_ABSENT;
    Inconsistent AMBIGUOUS RECONCILE None: VALUE_MISMATCH;
    Inconsistent "state_inconsistency" DEDUPE None: DUPLICATE_ROWS;
    Missing "state_inconsistency" RECONCILE None:
        RELATED_ROWS_ABSENT OBJECT_MISSING MONGO_DOCUMENT_MISSING VECTOR_NOT_FOUND;
    Inconsistent "state_inconsistency" RECONCILE None:
        ROW_PRESENT_WHEN_FORBIDDEN RELATIONAL_EXPECTATION_MISMATCH ORPHAN_ROW_DETECTED MULTI_EFFECT_ALL_FAILED
        HTTP_WITNESS_STATUS_MISMATCH HTTP_WITNESS_ASSERTION_MISMATCH MONGO_VALUE_MISMATCH
        OBJECT_SIZE_MISMATCH OBJECT_METADATA_MISMATCH OBJECT_DIGEST_MISMATCH
        VECTOR_METADATA_MISMATCH VECTOR_PAYLOAD_MISMATCH;
    Missing "state_inconsistency" RECONCILE None: CHANGE_MISSING;
    Inconsistent "state_inconsistency" ACCOUNT None: UNEXPLAINED_CHANGE;
    Partial "state_inconsistency" RECONCILE None: MULTI_EFFECT_PARTIAL;

    Uncertain "downstream_execution_failure" CONNECT TimingOrWindow:
        ROW_NOT_OBSERVED_WITHIN_WINDOW FORBIDDEN_ROWS_STILL_PRESENT_WITHIN_WINDOW MULTI_EFFECT_UNCERTAIN_WITHIN_WINDOW;
    Incomplete "downstream_execution_failure" CONNECT DatabaseAccess:
        CONNECTOR_ERROR ROW_SHAPE_MISMATCH UNREADABLE_VALUE HTTP_WITNESS_NETWORK_ERROR VECTOR_PROVIDER_ERROR;
    Incomplete "downstream_execution_failure" CONNECT None: RELATIONAL_SCALAR_UNUSABLE MULTI_EFFECT_INCOMPLETE;

    Incomplete "bad_input" INPUTS RegistryUnknownTool: UNKNOWN_TOOL;
    Incomplete "bad_input" INPUTS RegistryResolution:
        TABLE_POINTER_INVALID STRING_SPEC_POINTER_MISSING STRING_SPEC_TYPE STRING_SPEC_EMPTY INVALID_IDENTIFIER
        KEY_VALUE_POINTER_MISSING KEY_VALUE_NOT_SCALAR KEY_VALUE_SPEC_INVALID
        EQUALITY_DUPLICATE_COLUMN FILTER_EQ_OVERLAPS_IDENTITY DUPLICATE_EFFECT_ID
        REQUIRED_FIELDS_POINTER_MISSING REQUIRED_FIELDS_NOT_OBJECT REQUIRED_FIELDS_VALUE_NOT_SCALAR
        RELATIONAL_SUM_COLUMN_REQUIRED RELATIONAL_EXPECT_VALUE_INVALID
        RESULT_MISSING UNKNOWN_ARGUMENT AMBIGUOUS_ENTRY INCREMENT_NOT_A_NUMBER;
    Incomplete "bad_input" REVIEW RegistryResolution: STATEMENT_NOT_CHECKABLE;
    Incomplete "bad_input" SNAPSHOT None: BEFORE_STATE_REQUIRED;
    Incomplete "downstream_execution_failure" RETRY None: ALL_WRITES_FAILED;
    Incomplete "downstream_execution_failure" CONNECT DatabaseAccess: TABLE_NOT_COMPARED;
    Incomplete "bad_input" INPUTS WitnessUnavailable: STATE_WITNESS_SETUP_ERROR;
    Incomplete "bad_input" INPUTS None: OBJECT_TOO_LARGE_FOR_HASH;
    Incomplete "decision_error" ALIGN None: RETRY_OBSERVATIONS_DIVERGE;

    Incomplete "bad_input" DESCRIBE None: MAPPING_LOW_CONFIDENCE MAPPING_AMBIGUOUS MAPPING_NO_UNIQUE_KEY;
    Incomplete "bad_input" INGEST None: MAPPING_FAILED INGEST_NO_ACTIONS INGEST_NO_STRUCTURED_TOOL_ACTIVITY;

    Incomplete "bad_input" INGEST IngestUnstructured: MALFORMED_EVENT_LINE;
    Incomplete "control_flow_problem" INGEST IngestEmpty: NO_STEPS_FOR_WORKFLOW;
    Incomplete "unclassified" REVIEW None: LANGGRAPH_CHECKPOINT_TRUST_NON_V3_TOOL_OBSERVED;

    // These only steer the diagnosis.
    Verified "control_flow_problem" ORDER EventSequence:
        CAPTURE_ORDER_NOT_MONOTONIC_IN_SEQ TIMESTAMP_NOT_MONOTONIC_WITH_SEQ_SORT_ORDER;
    Verified "retrieval_failure" CONTEXT None: RETRIEVAL_ERROR;
    Verified "decision_error" CONTEXT ControlFlowContext: MODEL_TURN_ERROR MODEL_TURN_ABORTED MODEL_TURN_INCOMPLETE;
    Verified "decision_error" CONTEXT None: CONTROL_INTERRUPT;
    Verified AMBIGUOUS CONTEXT ControlFlowContext: CONTROL_BRANCH_SKIPPED CONTROL_GATE_SKIPPED;
    Verified "control_flow_problem" CONTEXT ControlFlowContext: TOOL_SKIPPED;
    Verified "unclassified" NOTHING None: UNCLASSIFIED;
}

/// The formats have one code for a run with no step. A before state can lift it for a run that only reads.
pub(crate) const ONLY_READS: &Code = &Code { action: COMPARE, ..*NO_STEPS_FOR_WORKFLOW };

/// Why something does not hold.
#[derive(Clone, Debug)]
pub(crate) struct Reason {
    pub(crate) code: &'static Code,
    /// Holds nothing that was read from a store, so that it may travel in a packet.
    pub(crate) message: CompactString,
    /// The column that differs, if one does.
    pub(crate) field: Option<CompactString>,
    /// The members that differ, if the column holds a JSON object. A later call may have overwritten just those.
    pub(crate) members: Option<Box<[DifferingMember]>>,
    /// What the store has instead.
    pub(crate) stored: Option<CompactString>,
}

/// A member of a stored JSON object that is not as claimed.
#[derive(Clone, Debug)]
pub(crate) struct DifferingMember {
    pub(crate) name: CompactString,
    /// A list in the member lacks a claimed item, as it would after a lost append.
    pub(crate) lacks_an_item: bool,
}

impl Code {
    pub(crate) fn because(&'static self, message: impl AsRef<str>) -> Reason {
        Reason { code: self, message: message.as_ref().into(), field: None, members: None, stored: None }
    }
}

impl Reason {
    pub(crate) fn found(self, stored: impl std::fmt::Display) -> Self {
        Self { stored: Some(shorten(&redact(&stored.to_string()), 200).as_ref().into()), ..self }
    }

    /// The message, and what the store has instead.
    pub(crate) fn in_full(&self) -> String {
        match &self.stored {
            Some(stored) => format!("{}; found {stored}", self.message),
            None => self.message.to_string(),
        }
    }
}
