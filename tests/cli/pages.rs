//! The `page` criterion and the HTML report, in real Chromium.

use std::net::TcpListener;

use crate::support::{PRICE_PLAN, World, has, plan_running};

const SERVED: &str = "serve = 'python3 -m http.server 3000', url = 'http://127.0.0.1:3000/'";
const FILE: &str = "url = 'index.html', viewports = ['390x844'], allow = ['error expected']";

fn site(page: &str) -> Option<World> {
    let plan = format!("[[criterion]]\nid = 'layout'\npage = {{ {page}, text = 'Your basket' }}\n");
    has("command -v chromium && command -v python3 && bwrap --unshare-all --ro-bind / / true")
        .then(|| World::repository(&plan))
}

fn show(world: &World, body: &str) {
    world.write("repo/index.html", &format!("<!doctype html><title>Shop</title>{body}"));
    world.sh("commit");
}

#[test]
fn a_page_that_overflows_a_phone_fails_and_its_repair_passes() {
    let Some(world) = site(SERVED) else { return };
    show(&world, "<h1>Your basket</h1><div id=items style='width: 600px'>Tea</div>");
    world.evaluate("").fails().says(r#"at 390x844, <div id="items"> overflows"#);
    assert!(!world.read("packet/qa-report.md").contains("at 1280x720"));
    show(&world, "<h1>Your basket</h1><div id=items style='max-width: 600px'>Tea</div>");
    world.evaluate("").passes();
    world.validate("").passes();
    let sizes = ["02-layout-390x844", "03-layout-1280x720"].map(|name| {
        let size = imagesize::size(world.path(&format!("packet/evidence/{name}.png"))).unwrap();
        (size.width, size.height)
    });
    assert_eq!(sizes, [(390, 844), (1280, 720)]);
    assert!(!world.evaluate("").passes().stdout.contains("eused"));
    world.evaluate("--sandbox landlock").is_blocked("needs loopback");
}

#[test]
fn each_fault_of_a_page_is_named() {
    let Some(world) = site(SERVED) else { return };
    let fake = "Object.defineProperty(Element.prototype, 'scrollWidth', { get: () => 0 })";
    show(
        &world,
        &format!(
            "<p hidden>Your basket</p><p style='opacity: 0'>Your basket</p><p style='width: 2000px; height: 9000px'>Tea</p>
         <img loading=lazy src=gone.png><iframe sandbox=allow-scripts srcdoc='<script>framed()</script>'></iframe>
         <script>new Worker('worker.js'); new WebSocket('ws://127.0.0.1:3000/live'); setTimeout(() => late(), 500)</script>
         <script>{fake}; alert(1); console.error('no total \\ud83d'); missing()</script>"
        ),
    );
    let ran = world.evaluate("");
    let findings = world.read("packet/evidence/04-layout-findings.txt");
    ran.fails();
    for fault in [
        "gone.png answered 404",
        "no total",
        "missing is not defined",
        "overflows",
        "does not show",
        "framed is",
        "worker.js",
        "/live",
        "late is",
    ] {
        assert!(findings.contains(fault), "{fault} is not in {findings}");
    }
}

#[test]
fn honest_pages_pass_and_hidden_overflow_does_not() {
    let Some(world) = site(FILE) else { return };
    let drawer =
        "<body style='overflow-x: hidden'><nav style='position: absolute; left: 100%; width: 200px'>Menu</nav>";
    let late = "<script>setTimeout(() => document.body.append('YOUR\\n  BASKET'), 700); console.warn('old')</script>";
    show(
        &world,
        &format!(
            "{drawer}<div style='overflow-x: auto'><p style='width: 900px'>{}</p></div>{late}",
            "wide ".repeat(99)
        ),
    );
    world.evaluate("").passes();
    show(
        &world,
        "<p><template shadowrootmode=open><b>Your</b> bas&shy;ket</template></p><script>console.error('expected')</script>",
    );
    world.evaluate("").passes();
    show(
        &world,
        &format!(
            "<html dir=rtl><body style='overflow-x: clip'><p style='white-space: nowrap'>{}",
            "Your basket ".repeat(30)
        ),
    );
    world.evaluate("").fails().says("is cut off");
    show(&world, &format!("{drawer}<p style='white-space: nowrap'>Your basket {}</p>", "is full ".repeat(30)));
    world.evaluate("").fails().says("is cut off");
    show(&world, "Your basket <script src='https://cdn.invalid/app.js'></script>");
    world.evaluate("").is_blocked("cdn.invalid/app.js did not load");
    world.sh("git rm -q index.html; commit");
    world.evaluate("").fails().says("index.html did not load");
}

#[test]
fn only_the_works_own_server_counts() {
    let Some(world) = site("serve = 'echo no port; exit 3', url = 'http://127.0.0.1:3000/'") else { return };
    world.evaluate("").fails().says("The server ended").says("no port");

    let stranger = TcpListener::bind("127.0.0.1:0").unwrap();
    let page = format!("serve = 'sleep 600', url = 'http://{}/'", stranger.local_addr().unwrap());
    world.write("plan.toml", &format!("[[criterion]]\nid = 'p'\ntimeout = '8s'\npage = {{ {page} }}"));
    world.evaluate("--plan ../plan.toml").is_blocked("Timed out").says("Nothing answered at");
    world.evaluate("--plan ../plan.toml --sandbox none").is_blocked("already answers");
}

#[test]
fn a_page_that_cannot_be_reached_is_refused_in_the_plan() {
    for (page, fault) in [
        ("url = 'http://127.0.0.1:3000/'", "`serve` command"),
        ("url = '../secret.html'", "file in the target"),
        ("url = 'file:///etc/passwd'", "file in the target"),
        ("url = 'a.html', viewports = ['99999x1']", "8192"),
    ] {
        World::repository(&format!("[[criterion]]\nid = 'p'\npage = {{ {page} }}")).evaluate("").is_refused(fault);
    }
}

#[test]
fn evidence_puts_no_markup_in_the_report() {
    let attack = "<script>console.error(1)</script><img src=http://x.invalid/>";
    let world = World::repository(&format!(
        "{}\n[[criterion]]\nid = 'look'\ndescription = '{attack}'",
        plan_running("cat notes.txt; false")
    ));
    world.write("repo/notes.txt", &format!("</pre>{attack}"));
    world.write_bytes("shot.png", include_bytes!("../fixtures/phone.png"));
    world.write("drawing.svg", &format!("<svg>{attack}</svg>"));
    world.sh(&format!(
        "commit; crosscheck start --producer builder --output ../packet --intent '{attack}'
         note() {{ crosscheck record ../packet --criterion look --status pass --observation '{attack}' \"$@\"; }}
         note --attach ../shot.png --kind screenshot; note --attach ../drawing.svg --kind render"
    ));
    world.run("evaluate ../packet").fails();
    world.run("report ../packet --html ../view/report.html").is_refused("cannot write");
    world.write("view/.keep", "");
    world.run("report ../packet --html ../view/report.html").succeeds();
    let page = world.read("view/report.html");
    assert!(page.contains("&#60;/pre&#62;&#60;script") && !page.contains("<script") && !page.contains("<svg"));
    assert_eq!((page.matches("<img").count(), page.matches("src=\"data:image/png").count()), (1, 1));

    if has("command -v chromium") {
        world.write("plan.toml", "[[criterion]]\nid = 'p'\npage = { url = 'report.html', text = 'Only declared' }");
        world.run("evaluate --producer p --target ../view --plan ../plan.toml").passes();
    }
}

#[test]
fn the_report_shows_test_changes_and_only_an_intact_packet() {
    let plan = format!("{PRICE_PLAN}[[criterion]]\nid = 'tests'\ntest = 'cat tap'");
    let world = World::new().with_repository(&plan, "printf '1..2\\nok 1 - adds\\nok 2 - rounds\\n' > tap");
    world.sh("printf '1..2\\nok 1 - adds\\nok 2 - refuses\\n' > tap; commit");
    world.evaluate("").is_blocked("tests-lost");
    world.sh("echo later > notes.txt");
    world.run("report ../packet --html ../report.html").succeeds();
    let page = world.read("report.html");
    assert!(page.contains("rounds</code><td>passed<td>absent") && page.contains("refuses</code><td>absent<td>passed"));

    world.write("packet/evidence/01-price.txt", "forged");
    world.run("report ../packet --html ../other.html").is_refused("01-price");
    world.edit_json("packet/crosscheck-receipt.json", "/verdict", "PASS");
    world.run("report ../packet --html ../other.html").is_refused("");
    assert!(!world.path("other.html").exists());
}
