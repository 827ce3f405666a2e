//! HTTP, Weaviate and Pinecone, against scripted replies.

use std::net::TcpListener;

use serde_json::{Value, json};

use super::Shop;
use crate::support::server::{Reply, Server};

pub(super) fn vector(provider: &str, host: &str) -> Value {
    json!({
        "kind": "vector_document", "provider": provider, "host": { "const": host }, "indexName": { "const": "Notes" },
        "documentId": { "pointer": "/id" }, "metadataEq": { "pointer": "/set" },
    })
}

#[test]
fn the_agent_cannot_choose_the_server_and_a_redirect_proves_nothing() {
    let server = Server::start(|call| match call.path.as_str() {
        "/paid" => Reply::text(200, r#"{"status":"paid"}"#),
        "/open" => Reply::text(200, r#"{"status":"open"}"#),
        "/moved" => Reply::text(302, "").with("Location", "/paid"),
        _ => Reply::text(404, ""),
    });
    let assertions = json!([{ "jsonPointer": "status", "value": { "const": "paid" } }]);
    let mut shop =
        Shop::new("", &[json!({ "kind": "http_witness", "url": { "pointer": "/id" }, "assertions": assertions })]);
    let at = |path| json!({ "id": format!("{}/{path}", server.origin) }).to_string();
    shop.assert_codes("", &[(0, &at("paid"), "STATE_WITNESS_SETUP_ERROR")]);
    assert!(server.take_calls().is_empty());

    shop.0.set("CROSSCHECK_WITNESS_ORIGINS", &server.origin);
    shop.assert_codes(
        "",
        &[
            (0, &at("paid"), ""),
            (0, &at("open"), "HTTP_WITNESS_ASSERTION_MISMATCH"),
            (0, &at("moved"), "HTTP_WITNESS_NETWORK_ERROR"),
            (0, &at("gone?token=hunter2"), "HTTP_WITNESS_STATUS_MISMATCH"),
        ],
    );
    assert!(!shop.check("").says("token=***").stdout.contains("hunter2"));
}

#[test]
fn a_server_that_stalls_proves_nothing() {
    let silent = TcpListener::bind("127.0.0.1:0").unwrap();
    let url = format!("http://{}/order", silent.local_addr().unwrap());
    let shop = Shop::new("", &[json!({ "kind": "http_witness", "url": { "const": url } })]);
    shop.assert_codes("", &[(0, "{}", "HTTP_WITNESS_NETWORK_ERROR")]);
}

#[test]
fn weaviate_and_pinecone_must_return_the_very_document() {
    const ID: &str = "00000000-0000-0000-0000-000000000001";
    let server = Server::start(|call| match call.header("Api-Key") {
        Some("key") => Reply::json(200, &json!({ "vectors": { "a": { "metadata": { "year": 2026 } } } })),
        _ => Reply::json(200, &json!({ "id": ID, "properties": { "year": 2026 } })),
    });
    let mut shop = Shop::new("", &[vector("weaviate", &server.origin), vector("pinecone", &server.origin)]);
    shop.0.set("PINECONE_API_KEY", "key");
    let claim = |id: &str, year: u16| json!({ "id": id, "set": { "year": year } }).to_string();
    shop.assert_codes(
        "",
        &[
            (0, &claim(ID, 2026), ""),
            (0, &claim(&ID.replace('1', "2"), 2026), "VECTOR_PROVIDER_ERROR"),
            (1, &claim("a", 2026), ""),
            (1, &claim("a", 2025), "VECTOR_METADATA_MISMATCH"),
            (1, &claim("b", 2026), "VECTOR_NOT_FOUND"),
        ],
    );
}
