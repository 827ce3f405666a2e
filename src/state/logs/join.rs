//! Joins each result to its call, and counts once a call that the log repeats.
//!
//! An id does not identify a call, because some models use one again. Within one conversation, the same id, tool
//! and arguments are a new call once the earlier one has had its result. Another copy of the conversation then
//! repeats those calls in the same order.

use std::collections::{HashMap, HashSet, VecDeque};

use super::call::{LoggedCall, Outcome, Reply};
use super::formats::Item;
use crate::state::values::json::Json;
use crate::state::values::result::ToolResult;
use crate::support::digest::Digest;

const LOST_CALL: &str = "the log has its result but not the call, so a line was cut or lost";

/// What surrounds an item in the log.
#[derive(Clone, Copy, PartialEq)]
pub(super) enum Context {
    /// A message on its own. All such messages form one conversation.
    Stream,
    /// A list of messages, which may repeat an earlier list.
    History { has_results: bool },
    /// Anything else, such as a model's response or a summary of steps.
    Loose,
}

/// A digest of a call's id, tool and arguments.
type Identity = Digest;

/// How far one conversation has got.
#[derive(Default)]
pub(super) struct Conversation {
    finished: HashMap<Identity, usize>,
    answered_ids: HashSet<String>,
}

/// One appearance of a call, which a result may follow.
#[derive(Clone, Copy)]
struct Waiting {
    call: usize,
    /// The call's identity, and how many calls with that identity came before it.
    occurrence: Option<(Identity, usize)>,
    turn: usize,
}

#[derive(Default)]
pub(super) struct Joiner {
    calls: Vec<LoggedCall>,
    /// The first `indexed` calls by their identity. A log with neither ids nor histories never pays for it.
    by_identity: HashMap<Identity, Vec<usize>>,
    indexed: usize,
    conversation: Conversation,
    waiting_by_id: HashMap<String, VecDeque<Waiting>>,
    /// A turn is a run of calls with no result between them.
    turn: usize,
    calls_of_turn: VecDeque<usize>,
    turn_has_ended: bool,
    other_requests: HashSet<String>,
    /// Results whose id no call has had so far.
    early_replies: Vec<Reply>,
}

impl Joiner {
    /// Starts another conversation, and returns the one to [`resume`](Self::resume) after it.
    pub(super) fn begin_conversation(&mut self) -> Conversation {
        // Its first result is for its own first call, and not for a later one that the log has already shown.
        self.turn_has_ended = true;
        std::mem::take(&mut self.conversation)
    }

    pub(super) fn resume(&mut self, conversation: Conversation) {
        self.conversation = conversation;
    }

    pub(super) fn add(&mut self, item: Item, context: Context) {
        match item {
            Item::Call(call) => self.add_call(call, context),
            Item::Reply(reply) => self.add_reply(reply, context),
            Item::OtherRequest(id) => drop(self.other_requests.insert(id)),
            Item::Response { reply, is_of_a_tool } => {
                let id = reply.id.clone().unwrap_or_default();
                let is_awaited = self.is_awaited(&id);
                if is_of_a_tool || (!self.other_requests.remove(&id) && is_awaited) {
                    self.add_reply(reply, context);
                }
            }
            Item::Ignored => {}
        }
    }

    pub(super) fn add_call(&mut self, mut call: LoggedCall, context: Context) {
        if std::mem::take(&mut self.turn_has_ended) {
            self.turn += 1;
            self.calls_of_turn.clear();
        }
        let (id, outcome) = (call.id.clone(), call.outcome.take());
        let occurrence = self.occurrence(&call, context);
        let earlier = occurrence.and_then(|(identity, number)| self.by_identity.get(&identity)?.get(number).copied());
        let waiting = Waiting { call: earlier.unwrap_or(self.calls.len()), occurrence, turn: self.turn };
        if earlier.is_none() {
            self.calls.push(call);
        }
        match (outcome, id) {
            (Some(outcome), id) => {
                self.waiting_by_id.extend(id.map(|id| (id, VecDeque::new())));
                self.answer(waiting, outcome, context);
            }
            (None, id) => {
                self.calls_of_turn.push_back(waiting.call);
                if let Some(id) = id {
                    let queue = self.waiting_by_id.entry(id).or_default();
                    queue.retain(|other| other.turn == waiting.turn);
                    queue.push_back(waiting);
                }
            }
        }
    }

    /// Which of the calls with this identity it is. `None` if it cannot be a repetition.
    fn occurrence(&mut self, call: &LoggedCall, context: Context) -> Option<(Identity, usize)> {
        if call.id.is_none() && context != (Context::History { has_results: true }) {
            return None;
        }
        for (index, earlier) in self.calls.iter().enumerate().skip(self.indexed) {
            self.by_identity.entry(identity(earlier)).or_default().push(index);
        }
        self.indexed = self.calls.len();
        let identity = identity(call);
        if context == Context::Loose {
            return Some((identity, self.by_identity.get(&identity).map_or(0, |calls| calls.len() - 1)));
        }
        let finished = self.conversation.finished.entry(identity).or_default();
        let number = *finished;
        *finished += usize::from(call.id.is_none());
        Some((identity, number))
    }

    fn add_reply(&mut self, reply: Reply, context: Context) {
        self.turn_has_ended = true;
        let is_its_tool = |call: usize| reply.tool.as_ref().is_none_or(|tool| *tool == self.calls[call].tool);
        let Some(id) = &reply.id else {
            let index = self.calls_of_turn.iter().position(|call| is_its_tool(*call));
            return match index.and_then(|index| self.calls_of_turn.remove(index)) {
                Some(call) => self.answer(Waiting { call, occurrence: None, turn: self.turn }, reply.outcome, context),
                None => self.add_lost_call(),
            };
        };
        let Some(queue) = self.waiting_by_id.get_mut(id) else { return self.early_replies.push(reply) };
        let is_a_second_answer = context != Context::Loose && !self.conversation.answered_ids.insert(id.clone());
        let index = queue.iter().position(|waiting| is_its_tool(waiting.call)).unwrap_or(0);
        match queue.remove(index) {
            Some(waiting) => {
                if let Some(index) = self.calls_of_turn.iter().position(|call| *call == waiting.call) {
                    self.calls_of_turn.remove(index);
                }
                self.answer(waiting, reply.outcome, context);
            }
            None if is_a_second_answer => self.add_lost_call(),
            None => {}
        }
    }

    fn answer(&mut self, waiting: Waiting, outcome: Outcome, context: Context) {
        if let Some((identity, number)) = waiting.occurrence.filter(|_| context != Context::Loose) {
            self.conversation.finished.insert(identity, number + 1);
        }
        let call = &mut self.calls[waiting.call];
        match &call.outcome {
            None => call.outcome = Some(outcome),
            // A success after a failure is a retry, which must not be dropped with the failure.
            Some(earlier) if is_a_failure(earlier) && !is_a_failure(&outcome) && context == Context::Loose => {
                let retry = LoggedCall { outcome: Some(outcome), ..call.clone() };
                self.calls.push(retry);
            }
            Some(_) => {}
        }
    }

    fn is_awaited(&self, id: &str) -> bool {
        self.waiting_by_id.get(id).is_some_and(|waiting| !waiting.is_empty())
    }

    fn add_lost_call(&mut self) {
        self.calls.push(LoggedCall::new(None, Err(LOST_CALL)));
    }

    pub(super) fn finish(mut self) -> Vec<LoggedCall> {
        // These results may be repeated too, and each counts once.
        let mut reported = HashSet::new();
        for reply in std::mem::take(&mut self.early_replies) {
            let id = reply.id.clone().unwrap_or_default();
            if self.is_awaited(&id) {
                self.add_reply(reply, Context::Loose);
                reported.insert(id);
            } else if reported.insert(id) {
                self.add_lost_call();
            }
        }
        self.calls
    }
}

fn identity(call: &LoggedCall) -> Identity {
    let arguments = call.arguments.as_ref().ok().and_then(|raw| Json::of_raw(raw).ok()).map(Json::canonical);
    Digest::of(format!("{:?} {:?} {}", call.id, call.tool, arguments.unwrap_or_default()))
}

fn is_a_failure(outcome: &Outcome) -> bool {
    outcome.failed || ToolResult::parse(&outcome.result).starts_with_error()
}
