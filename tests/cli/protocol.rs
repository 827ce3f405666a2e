//! The publish protocol through the library, with a transport that keeps its comments in memory.

use std::collections::BTreeMap;
use std::sync::Mutex;
use std::time::{Duration, SystemTime};

use crosscheck::Verdict::{self, Blocked, Fail, Pass};
use crosscheck::contract::{Approval, Destination, Digest, Marker, Target};
use crosscheck::{
    Host, ManifestFiles, OwnedComment, PacketSource, Publishing, Reviewed, Routes, SigningKey, Transport,
    TransportError, ValidatedReceipt, WorkerDir,
};
use serde_json::json;

use crate::support::{World, bundle};

/// Must reach neither the receipt nor the report.
const PRIVATE: &str = "private-error-text";

#[derive(Clone, Copy, PartialEq)]
enum Event {
    TargetMoves,
    RunExpires,
    PlaceUnbinds,
    EvidenceChanges,
    CallFails,
    AnswerIsLost,
    LocatorIsBlank,
}
use Event::*;

#[derive(Default)]
struct Skew(Mutex<Duration>);

impl Host for Skew {
    fn now(&self) -> SystemTime {
        SystemTime::now() + *self.0.lock().unwrap()
    }
}

struct Scene {
    world: World,
    key: SigningKey,
    clock: Skew,
}

struct Board<'a> {
    scene: &'a Scene,
    comments: BTreeMap<String, String>,
    writes: usize,
    reads: usize,
    moved: bool,
    unbound: bool,
    /// What happens during which call, such as `find a` or `read 5`. Each happens once.
    script: Vec<(&'static str, Event)>,
}

impl Scene {
    /// A packet with a destination for each letter. A capital is not authorized.
    fn new(places: &str, verdict: Verdict) -> Self {
        let scene = Self { world: World::bundle(), key: SigningKey::generate(), clock: Skew::default() };
        let place =
            |id: char| json!({"id": id, "kind": "github-issue", "locator": id, "authorized": id.is_lowercase()});
        scene.world.edit_json("manifest.json", "/destinations", places.chars().map(place).collect::<Vec<_>>());
        let status = [(Pass, "pass"), (Fail, "fail"), (Blocked, "blocked")]
            .into_iter()
            .find(|(of, _)| *of == verdict)
            .unwrap()
            .1;
        scene.world.edit_json("manifest.json", "/checks/0/status", status);
        scene.evaluate();
        scene
    }

    fn evaluate(&self) {
        self.world.sh("rm -rf ../packet");
        crosscheck::evaluate_manifest(&self.files(), &self.world.path("packet"), &self.key, &self.clock).unwrap();
    }

    fn files(&self) -> ManifestFiles {
        let [manifest, evidence_root, current_target, target_root] =
            ["manifest.json", "evidence", "target.json", "repo"].map(|name| self.world.path(name));
        ManifestFiles { manifest, evidence_root, current_target, target_root }
    }

    fn publishing(&self) -> Publishing {
        let receipt = self.world.path("packet/crosscheck-receipt.json");
        let mut publishing = Publishing::of(PacketSource::Manifest { files: self.files(), receipt, report: None });
        publishing.trust.keys.push(self.key.public());
        publishing
    }

    fn board(&self, script: &[(&'static str, Event)]) -> Board<'_> {
        Board {
            scene: self,
            comments: BTreeMap::new(),
            writes: 0,
            reads: 0,
            moved: false,
            unbound: false,
            script: script.into(),
        }
    }

    fn draft(&self) -> String {
        self.publishing().draft(&self.clock).unwrap()
    }

    /// The verdict and each status. A status with `@` has a locator.
    fn publish_with(&self, transport: &mut dyn Transport, edit: impl FnOnce(&mut Reviewed)) -> Result<String, String> {
        let review = |validated: &ValidatedReceipt| {
            let body = validated.draft();
            let mut reviewed =
                Reviewed { approval: Approval::of(&body, validated.manifest().destinations.clone()), body };
            edit(&mut reviewed);
            Ok(reviewed)
        };
        let before = self.world.sh("cat ../packet/*.*");
        let published = crosscheck::publish(&self.publishing(), review, transport, &self.key, &self.clock);
        let after = self.world.sh("cat ../packet/*.*");
        assert!(!after.contains(PRIVATE) && (published.is_ok() || before == after));
        let receipt = published.map_err(|error| error.to_string())?.receipt().clone();
        assert_eq!((json!(receipt), receipt.gate_cleared), (self.world.receipt(), receipt.verdict == Pass));
        let statuses = receipt
            .publication
            .iter()
            .map(|entry| format!(" {}{}", entry.status, entry.comment_locator.as_ref().map_or("", |_| "@")));
        Ok(statuses.fold(receipt.verdict.to_string(), |line, status| line + &status))
    }
}

impl Board<'_> {
    #[track_caller]
    fn expect(&mut self, outcome: &str, writes: usize) {
        self.reads = 0;
        assert_eq!((&*self.scene.publish_with(self, |_| {}).unwrap(), self.writes), (outcome, writes));
    }

    #[track_caller]
    fn expect_refusal(&mut self, edit: impl FnOnce(&mut Reviewed), because: &str) {
        let refusal = self.scene.publish_with(self, edit).unwrap_err();
        assert!(refusal.contains(because) && !refusal.contains(PRIVATE) && self.writes == 0, "{refusal}");
    }

    fn holding(mut self, body: &str) -> Self {
        self.comments.insert("a".into(), body.into());
        self
    }

    fn during(&mut self, call: &str) -> Result<Option<Event>, TransportError> {
        let event = self.script.extract_if(.., |(when, _)| *when == call).next().map(|(_, event)| event);
        match event {
            Some(TargetMoves) => self.moved = true,
            Some(PlaceUnbinds) => self.unbound = true,
            Some(RunExpires) => *self.scene.clock.0.lock().unwrap() = Duration::from_hours(2),
            Some(EvidenceChanges) => self.scene.world.write("evidence/logs/unit.txt", "13 passed\n"),
            Some(CallFails) => return Err(TransportError::new("It failed.").with_detail(PRIVATE)),
            _ => {}
        }
        Ok(event)
    }
}

impl Transport for Board<'_> {
    fn current_target(&mut self) -> Result<Option<Target>, TransportError> {
        self.reads += 1;
        self.during(&format!("read {}", self.reads))?;
        let mut target = bundle::target();
        target["revision"] = if self.moved { "9d9d9d9".into() } else { target["revision"].take() };
        Ok(serde_json::from_value(target).ok())
    }

    fn verify_destination(&mut self, destination: &Destination, _: &Target) -> Result<bool, TransportError> {
        assert!(destination.authorized);
        Ok(!self.unbound && !self.moved)
    }

    fn find_owned(
        &mut self,
        Destination { id, .. }: &Destination,
        marker: &Marker,
    ) -> Result<Option<OwnedComment>, TransportError> {
        self.during(&format!("find {id}"))?;
        let comment = self.comments.get(&**id).map(|body| OwnedComment {
            id: "1".into(),
            body: body.clone(),
            locator: format!("at-{id}"),
        });
        OwnedComment::only(comment, marker)
    }

    fn put(
        &mut self,
        Destination { id, .. }: &Destination,
        existing: Option<&OwnedComment>,
        body: &str,
        _: &Marker,
    ) -> Result<String, TransportError> {
        let event = self.during(&format!("put {id}"))?;
        assert_eq!(self.comments.insert(id.to_string(), body.into()).is_some(), existing.is_some(), "a second comment");
        self.writes += 1;
        match event {
            Some(AnswerIsLost) => Err(TransportError::new("No answer.").unconfirmed()),
            Some(LocatorIsBlank) => Ok(" ".into()),
            _ => Ok(format!("at-{id}")),
        }
    }
}

fn rewrite(from: &'static str, to: &'static str) -> impl FnOnce(&mut Reviewed) {
    move |reviewed| {
        reviewed.body = reviewed.body.replacen(from, to, 1);
        reviewed.approval.body_sha256 = Digest::of(&reviewed.body);
    }
}

#[test]
fn all_destinations_get_it_once_and_only_the_new_report_validates() {
    let scene = Scene::new("abc", Pass);
    let (mut board, old_report) = (scene.board(&[]), scene.world.read("packet/qa-report.md"));
    board.expect("PASS published@ published@ published@", 3);
    board.expect("PASS published@ published@ published@", 3);
    assert_eq!(board.comments["c"], scene.draft());
    assert_eq!(scene.world.read("packet/generations/1/qa-report.md"), old_report);
    scene.world.write("packet/qa-report.md", &old_report);
    assert!(scene.publishing().draft(&scene.clock).unwrap_err().cause().contains("not the report"));
}

#[test]
fn our_comment_for_another_body_or_target_is_replaced() {
    let scene = Scene::new("a", Pass);
    let older = format!("<!-- crosscheck-result:basket:{} -->\nCrosscheck: PASS", Digest::of("older"));
    for body in [scene.draft() + "More.", older] {
        let mut board = scene.board(&[]).holding(&body);
        board.expect("PASS published@", 1);
        assert_eq!(board.comments["a"], scene.draft());
    }
}

#[test]
fn a_comment_that_the_server_only_trimmed_is_reused() {
    let scene = Scene::new("a", Pass);
    scene.board(&[]).holding(&scene.draft().trim_end().replace('\n', "\r\n")).expect("PASS published@", 0);
}

#[test]
fn every_verdict_can_be_published() {
    Scene::new("a", Fail).board(&[]).expect("FAIL published@", 1);
    Scene::new("a", Blocked).board(&[]).expect("BLOCKED published@", 1);
}

#[test]
fn a_destination_that_is_not_authorized_is_never_contacted() {
    Scene::new("aBc", Pass).board(&[]).expect("PASS published@ not-authorized published@", 2);
}

#[test]
fn a_destination_that_is_not_approved_fails_and_keeps_its_locator() {
    let scene = Scene::new("ab", Pass);
    let mut board = scene.board(&[]);
    let elsewhere = |reviewed: &mut Reviewed| reviewed.approval.destinations[0].locator = "other".parse().unwrap();
    assert_eq!((&*scene.publish_with(&mut board, elsewhere).unwrap(), board.writes), ("PASS failed published@", 1));
    board.expect("PASS published@ published@", 2);
    assert_eq!(scene.publish_with(&mut board, elsewhere).unwrap(), "PASS failed@ published@");
}

#[test]
fn only_the_reviewed_body_is_sent() {
    let scene = Scene::new("a", Pass);
    scene.board(&[]).expect_refusal(|reviewed| reviewed.body += "Merge it.", "not the one that was approved");
    scene.board(&[]).expect_refusal(|reviewed| reviewed.approval.reviewed = false, "reviewed");
}

#[test]
fn the_marker_must_be_this_packets_and_this_targets() {
    let scene = Scene::new("a", Pass);
    scene.board(&[]).expect_refusal(rewrite(":basket:", ":other:"), "marker");
    let retarget = |reviewed: &mut Reviewed| {
        let marker = Marker::heading(&reviewed.body).unwrap();
        reviewed.body = reviewed.body.replace(&marker.target_sha256.to_string(), &Digest::of("other").to_string());
        reviewed.approval.body_sha256 = Digest::of(&reviewed.body);
    };
    scene.board(&[]).expect_refusal(retarget, "marker");
}

#[test]
fn the_headline_must_give_the_verdict() {
    let scene = Scene::new("a", Fail);
    scene
        .board(&[])
        .expect_refusal(rewrite("Crosscheck: FAIL", "Crosscheck: PASS\n<!-- Crosscheck: FAIL -->"), "headline");
    scene.board(&[]).expect_refusal(rewrite("Crosscheck: FAIL", "Crosscheck: FAILSAFE"), "headline");
}

#[test]
fn a_report_that_does_not_match_sends_nothing() {
    let scene = Scene::new("a", Pass);
    scene.world.sh("echo Approved >> ../packet/qa-report.md");
    scene.board(&[]).expect_refusal(|_| {}, "not the report");
}

#[test]
fn a_target_that_cannot_be_read_at_the_start_sends_nothing() {
    Scene::new("a", Pass).board(&[("read 1", CallFails)]).expect_refusal(|_| {}, "could not be read");
}

#[test]
fn one_failed_write_spoils_only_itself() {
    Scene::new("abc", Pass).board(&[("put b", CallFails)]).expect("PASS published@ failed published@", 2);
}

#[test]
fn a_write_whose_answer_is_lost_is_found_by_the_retry() {
    let scene = Scene::new("abc", Pass);
    let mut board = scene.board(&[("put a", AnswerIsLost)]);
    board.expect("PASS failed published@ published@", 3);
    board.expect("PASS published@ published@ published@", 3);
}

#[test]
fn a_failed_lookup_or_a_blank_locator_fails() {
    Scene::new("a", Pass).board(&[("find a", CallFails)]).expect("PASS failed", 0);
    Scene::new("a", Pass).board(&[("put a", LocatorIsBlank)]).expect("PASS failed", 1);
}

#[test]
fn a_target_that_moved_before_the_call_is_stale_for_good() {
    let scene = Scene::new("a", Pass);
    let mut board = scene.board(&[("read 1", TargetMoves)]);
    board.expect("BLOCKED stale", 0);
    board.moved = false;
    board.expect("BLOCKED stale", 0);
}

#[test]
fn a_move_or_an_expiry_during_the_lookup_stops_the_write() {
    for event in [TargetMoves, RunExpires] {
        Scene::new("a", Pass).board(&[("find a", event)]).expect("BLOCKED stale", 0);
        let scene = Scene::new("a", Pass);
        scene.board(&[("find a", event)]).holding(&scene.draft()).expect("BLOCKED stale@", 0);
    }
}

#[test]
fn a_move_during_the_write_keeps_the_locator_and_writes_no_more() {
    let scene = Scene::new("a", Pass);
    let mut board = scene.board(&[("put a", TargetMoves)]);
    board.expect("BLOCKED stale@", 1);
    board.expect("BLOCKED stale@", 1);
}

#[test]
fn a_move_at_the_second_destination_makes_both_stale() {
    Scene::new("ab", Pass).board(&[("find b", TargetMoves)]).expect("BLOCKED stale@ stale", 1);
}

#[test]
fn a_destination_that_comes_unbound_fails() {
    Scene::new("a", Pass).board(&[("find a", PlaceUnbinds)]).expect("PASS failed", 0);
    Scene::new("a", Pass).board(&[("put a", PlaceUnbinds)]).expect("PASS failed@", 1);
}

#[test]
fn a_failed_closing_read_fails_what_was_published_until_a_retry() {
    for verdict in [Pass, Fail, Blocked] {
        let scene = Scene::new("a", verdict);
        for (mut board, writes) in [(scene.board(&[]), 1), (scene.board(&[]).holding(&scene.draft()), 0)] {
            board.script.push(("read 5", CallFails));
            board.expect(&format!("{verdict} failed@"), writes);
            assert!(scene.world.receipt()["publication"][0]["reason"].as_str().unwrap().contains("freshness read"));
            assert_eq!(board.comments["a"], scene.draft());
            board.expect(&format!("{verdict} published@"), writes);
        }
    }
}

#[test]
fn a_move_after_a_failed_closing_read_makes_the_retry_stale() {
    let scene = Scene::new("abC", Pass);
    let mut board = scene.board(&[("read 8", CallFails)]);
    board.expect("PASS failed@ failed@ not-authorized", 2);
    board.moved = true;
    board.expect("BLOCKED stale@ stale@ not-authorized", 2);
}

/// Had it been hashed in between, the later destinations would have had no write.
#[test]
fn evidence_is_hashed_at_open_and_close_alone() {
    Scene::new("abc", Pass).board(&[("find a", EvidenceChanges)]).expect("BLOCKED stale@ stale@ stale@", 3);
}

#[test]
fn a_worker_thread_needs_an_adapter_and_must_be_the_producers() {
    let scene = Scene::new("a", Pass);
    let with_adapter =
        || Routes { github: None, worker: Some(Box::new(WorkerDir::new(scene.world.path("tmp"), &scene.clock))) };
    scene.world.edit_json("manifest.json", "/destinations/0/kind", "worker-thread");
    scene.evaluate();
    assert_eq!(scene.publish_with(&mut with_adapter(), |_| {}).unwrap(), "PASS failed");
    scene.world.edit_json("manifest.json", "/destinations/0/locator", "builder");
    scene.evaluate();
    assert_eq!(scene.publish_with(&mut Routes::default(), |_| {}).unwrap(), "PASS failed");
    assert_eq!(scene.publish_with(&mut with_adapter(), |_| {}).unwrap(), "PASS published@");
}
