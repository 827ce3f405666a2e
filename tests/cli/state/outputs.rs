//! No command replaces a file that is not its own earlier output.

use super::{ORDERS, PAID, Shop, row};

const MINE: &str = r#"[{"toolId":"mine"}]"#;

fn shop() -> Shop {
    let shop = Shop::new(ORDERS, &[row("orders", "id")]);
    shop.record(&[(0, PAID)]);
    shop.log(r#"update_order {"id":1,"status":"paid"}"#);
    shop
}

#[test]
fn a_persons_file_is_never_replaced_and_an_earlier_output_is() {
    let check = "check --workflow-id w --events events.ndjson --registry tools.json --db app.db";
    let quick = "quick --input agent.log --db app.db";
    let (proof, run) = (format!("{check} --proof out"), format!("{check} --write-run-bundle out"));
    for (command, files) in [
        (&format!("{quick} --export-registry out/a"), &["a"][..]),
        (&format!("{quick} --emit-events out/a"), &["a"]),
        (&"snapshot --db app.db --output out/a".to_owned(), &["a"]),
        (&proof, &["manifest.json", "exit.json", "outcome-certificate.json", "next-action.json", "manifest.sig.json"]),
        (&run, &["events.ndjson", "agent-run.json", "workflow-result.json"]),
    ] {
        for file in files {
            let (shop, file) = (shop(), format!("repo/out/{file}"));
            for _ in 0..2 {
                assert_ne!(shop.0.run(command).status, Some(3), "{command}");
            }
            shop.0.write(&file, MINE);
            assert_eq!(shop.0.run(command).says("would be overwritten").status, Some(3), "{file}");
            assert_eq!(shop.0.read(&file), MINE);
        }
    }
}

#[test]
fn a_baseline_outlives_an_unknown_run_and_a_refused_one() {
    let shop = shop();
    let enforce = |flags: &str| {
        shop.0.run(&format!("enforce --workflow-id w --events events.ndjson --registry tools.json --db app.db {flags}"))
    };
    enforce("--create-baseline").succeeds();
    let accepted = shop.0.read("repo/baseline.json");
    shop.record(&[]);
    assert_eq!(enforce("--accept-drift").says("This run is unknown").status, Some(3));
    shop.record(&[(0, PAID), (0, PAID)]);
    assert_eq!(enforce("--accept-drift --receipt-dir app.db/receipts").says("RECEIPT_PERSIST_FAILED").status, Some(3));
    assert_eq!(shop.0.read("repo/baseline.json"), accepted);
    assert_eq!(shop.0.sh("ls -A | grep -c '^.tmp' || true"), "0");
}
