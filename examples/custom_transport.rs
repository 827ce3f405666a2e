//! Publishing through a transport of your own: `cargo run --example custom_transport`.

#![allow(clippy::print_stdout)]

use crosscheck::contract::{Approval, Destination, DestinationKind, Marker, Target};
use crosscheck::{
    Evaluation, OwnedComment, PacketSource, Publishing, Reviewed, SigningKey, Subject, Transport, TransportError,
    Unattended, ValidatedReceipt,
};

/// Stands in for a chat service. A real one would keep its messages elsewhere.
#[derive(Default)]
struct Chat {
    messages: Vec<OwnedComment>,
}

impl Transport for Chat {
    fn verify_destination(&mut self, destination: &Destination, _: &Target) -> Result<bool, TransportError> {
        Ok(destination.kind == DestinationKind::WorkerThread)
    }

    fn find_owned(&mut self, _: &Destination, marker: &Marker) -> Result<Option<OwnedComment>, TransportError> {
        OwnedComment::only(self.messages.clone(), marker)
    }

    fn put(
        &mut self,
        to: &Destination,
        existing: Option<&OwnedComment>,
        body: &str,
        marker: &Marker,
    ) -> Result<String, TransportError> {
        let id = marker.packet_id.to_string();
        self.messages.retain(|message| Some(message) != existing);
        self.messages.push(OwnedComment { locator: format!("chat:{}/{id}", to.locator), id, body: body.into() });
        let stored = self.find_owned(to, marker)?.filter(|message| message.says(body));
        stored.map(|message| message.locator).ok_or(TransportError::new("The chat did not keep the message."))
    }
}

fn main() -> Result<(), Box<dyn std::error::Error>> {
    let (folder, key) = (tempfile::tempdir()?, SigningKey::generate());
    let mut subject = Subject::at("examples/basket");
    subject.plan = Some("examples/basket/crosscheck.toml".into());

    let mut evaluation = Evaluation::of(subject.clone());
    evaluation.handoff.producer = Some("build-17".parse()?);
    evaluation.handoff.publish_to("worker")?;
    evaluation.output = Some(folder.path().join("packet"));
    crosscheck::evaluate(&evaluation, &key, &Unattended)?;

    let mut publishing = Publishing::of(PacketSource::Plan { subject, packet: evaluation.output });
    publishing.trust.keys.push(key.public());
    // This is where a program shows the draft to whoever may approve it.
    let review = |validated: &ValidatedReceipt| {
        let body = validated.draft();
        Ok(Reviewed { approval: Approval::of(&body, validated.manifest().destinations.clone()), body })
    };
    let mut chat = Chat::default();
    for _ in 0..2 {
        assert!(crosscheck::publish(&publishing, review, &mut chat, &key, &Unattended)?.complete());
    }
    assert_eq!(chat.messages.len(), 1, "publishing again adds nothing");
    println!("{}", chat.messages[0].body);
    Ok(())
}
