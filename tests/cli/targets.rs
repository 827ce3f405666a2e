//! What counts as the target's content, and what does not.

use std::sync::{Arc, Mutex};

use crosscheck::contract::Digest;

use crate::support::server::{Reply, Server};
use crate::support::{PRICE_PLAN, World, has, plan_running};

fn evaluated() -> World {
    let world = World::new().with_repository(PRICE_PLAN, "ln -s price.txt current; mkdir docs; echo a > docs/a.md");
    world.evaluate("").passes();
    world
}

#[test]
fn a_clean_work_tree_is_its_commit() {
    let world = evaluated();
    let (head, target) = (world.sh("git rev-parse HEAD"), &world.manifest()["target"]);
    assert_eq!(
        [&target["revision"], &target["base"], &target["locator"]],
        [&*head, &world.sh("git rev-parse main"), "local"]
    );
    assert_eq!(world.manifest()["packet_id"], "change");
    world.validate("").passes().says(&format!("merge {head}"));
    world.validate("--rev change").passes();
    assert_eq!(world.sh("git status --porcelain --ignored"), "");
}

#[test]
fn any_change_of_content_is_refused_by_name() {
    for (script, name) in [
        ("touch -r price.txt ../then; echo 11 > price.txt; touch -r ../then price.txt", "price.txt"),
        ("git update-index --assume-unchanged price.txt; echo 11 > price.txt", "price.txt"),
        ("git update-index --skip-worktree price.txt; rm price.txt", "price.txt"),
        ("git config core.fileMode false; chmod +x notes.txt", "notes.txt"),
        ("printf '10\\r\\n' > price.txt", "price.txt"),
        ("ln -sfn notes.txt current", "current"),
        ("rm price.txt; mkfifo price.txt", "price.txt"),
        ("mv docs ../docs; ln -s ../docs docs", "docs/a.md"),
        ("echo extra >> .git/info/exclude; touch extra", "extra"),
        ("mkdir build; touch build/forced; git add -f build/forced", "build/forced"),
        ("git init -q nested; touch nested/inner", "nested/inner"),
        (
            "git config core.worktree ../decoy; mkdir ../decoy; cp -a * .gitignore ../decoy; echo 11 > price.txt",
            "price.txt",
        ),
        ("echo 11 > price.txt; commit", "price.txt"),
        ("git commit -q --amend -m other", "the target is now"),
    ] {
        let world = evaluated();
        world.sh(script);
        world.validate("--allow-dirty").is_refused(name);
    }
}

#[test]
fn what_is_not_content_leaves_the_receipt_valid() {
    let world = evaluated();
    world.sh("mkdir build empty; touch build/a.o; touch -d 2020-02-02 price.txt; git gc -q");
    world.sh("git checkout -q main; touch later; commit; git checkout -q change");
    world.validate("").passes();
    world.sh("git rebase -q main");
    world.validate("").is_refused("later");
}

#[test]
fn ordinary_checkouts_equal_their_head_and_checks_see_all_of_it() {
    let plan = plan_running("grep -qx 10 price.txt && grep -qx a docs/a.md && git status --short | { ! grep .; }");
    for checkout in [
        "git clone -q -c core.autocrlf=true . ../other; grep -q \"$(printf '\\r')\" ../other/price.txt",
        "git clone -q . ../other; cd ../other; echo '*.txt eol=crlf' > .git/info/attributes; rm *.txt; git checkout -q .",
        "git clone -q --sparse . ../other; test ! -e ../other/docs",
        "git clone -q --depth 1 \"file://$PWD\" ../other",
        "git clone -q --shared . ../other",
        "git worktree add -q --detach ../other",
    ] {
        let world = World::new().with_repository(&plan, "mkdir docs; echo a > docs/a.md");
        world.sh(checkout);
        world.evaluate("--target ../other").passes();
        assert_eq!(world.manifest()["target"]["revision"], world.sh("git rev-parse HEAD"), "{checkout}");
    }
}

#[test]
fn an_edit_in_a_converted_checkout_is_still_an_edit() {
    let world = evaluated();
    world.sh("git config core.autocrlf true; printf '10\\r\\n' > price.txt");
    world.validate("").passes();
    world.sh("printf '10\\r\\r\\n' > price.txt");
    world.validate("").is_refused("price.txt");
}

#[test]
fn a_repository_with_sha256_ids_works_alike() {
    let mut world = World::new();
    world.set("GIT_DEFAULT_HASH", "sha256");
    let world = world.with_repository(&plan_running("git log -1"), "");
    world.evaluate("").passes();
    assert_eq!(world.manifest()["target"]["revision"].as_str().unwrap().len(), 64);
    world.validate("--rev HEAD").passes();
}

#[test]
fn lfs_files_count_as_their_content() {
    if !has("git lfs version") {
        return;
    }
    let prepare = "git lfs install --local; git lfs track '*.bin'; echo large > data.bin";
    let world = World::new().with_repository(&plan_running("grep -qx large data.bin"), prepare);
    world.evaluate("--rev HEAD").passes();
    world.evaluate("").passes();
    world.validate("").passes();
    world.sh("echo LARGE > data.bin");
    world.validate("").is_refused("data.bin");
    world.sh("commit; git show HEAD:data.bin > data.bin");
    world.write("plan.toml", PRICE_PLAN);
    world.evaluate("--plan ../plan.toml").is_blocked("has not fetched the work's change to data.bin");
    world.evaluate("--plan ../plan.toml --rev HEAD").passes();
    world.sh("rm -r .git/lfs");
    world.evaluate("--plan ../plan.toml --rev HEAD").is_blocked("content-missing");
}

#[test]
fn submodules_are_content() {
    let prepare = "git init -q ../part; (cd ../part; echo 5 > fee.txt; commit)
                   git -c protocol.file.allow=always submodule -q add ../part part";
    let world = World::new().with_repository(&plan_running("grep -qx 5 part/fee.txt"), prepare);
    world.evaluate("--rev HEAD").passes();
    world.evaluate("").passes();
    world.validate("").passes();
    world.sh("echo 6 > part/fee.txt");
    world.validate("").is_refused("part/fee.txt");
    world.evaluate("").fails();
    world.sh("git submodule -q deinit -f part; echo 5 > part/fee.txt");
    world.evaluate("").passes().says("Uncommitted: part/fee.txt");
}

#[test]
fn odd_names_are_read_and_printed_as_text() {
    let world =
        World::new().with_repository(PRICE_PLAN, r#"touch -- -rf 'é 東京' "$(printf 'a\nb')" "$(printf '\351')""#);
    world.evaluate("").passes();
    world.validate("").passes();
    world.sh(r#"touch "$(printf '\033[2J\nPASS')""#);
    world.validate("").is_refused(r"\u{1b}[2J\nPASS");
}

#[test]
fn uncommitted_work_is_checked_but_clears_no_merge() {
    let world = World::repository(&plan_running("git ls-files | grep -x new.txt && test ! -e notes.txt"));
    world.sh("touch new.txt; rm notes.txt");
    world.evaluate("").passes().says("Uncommitted: new.txt, notes.txt");
    world.validate("").is_refused("--allow-dirty");
    world.validate("--allow-dirty").passes();
    world.evaluate("--rev HEAD").fails();
}

#[test]
fn a_packet_validates_in_another_clone_and_holds_no_credentials() {
    let world = World::repository(PRICE_PLAN);
    world.sh("git remote add origin https://ci:hunter2@git.example.test/shop/basket.git");
    world.evaluate("").is_refused("--base");
    world.sh("git update-ref refs/remotes/origin/main main");
    world.evaluate("").passes();
    world.sh("! grep -r hunter2 ../packet; git checkout -q main; git clone -q . ../clone; cd ../clone; git checkout -q change");
    world.validate("--target ../clone").is_refused("is for https://git.example.test/shop/basket");
    world.sh("git -C ../clone remote set-url origin git@git.example.test:shop/basket");
    world.validate("--target ../clone").passes();
}

#[test]
fn the_base_is_never_guessed_or_shadowed() {
    let world = World::repository(PRICE_PLAN);
    world.sh("echo 99 > price.txt; sed -i 's/grep/true/' crosscheck.toml; commit; git tag main");
    world.evaluate("").fails();
    world.evaluate("--base main").is_refused("more than one ref");
    world.evaluate("--base absent").is_refused("names no commit");
    world.sh("git tag -d main; git checkout -q main");
    world.evaluate("").is_refused("on main itself");
    world.evaluate("--rev change").fails();
    world.evaluate("--base HEAD").passes();
}

#[test]
fn nothing_that_the_repository_names_is_run() {
    let world = World::new().with_repository(PRICE_PLAN, "echo '*.txt filter=tidy diff=tidy' > .gitattributes");
    world.write_script("tool", "touch {dir}/ran; cat");
    world.sh("for key in core.fsmonitor core.pager filter.tidy.clean filter.tidy.smudge diff.tidy.textconv; do
                git config $key {dir}/tool; git config --global $key {dir}/tool
              done
              cp ../tool .git/hooks/post-index-change; echo edit >> notes.txt");
    world.evaluate("").passes();
    world.validate("--allow-dirty").passes();
    world.evaluate("--rev HEAD").passes();
    assert!(!world.path("ran").exists());
}

#[test]
fn a_forged_object_cannot_stand_in_for_the_commit() {
    for object in [":price.txt", "^{tree}"] {
        let world = World::repository(PRICE_PLAN);
        world.sh(&format!(
            "loose() {{ git rev-parse \"$1{object}\" | sed 's|..|.git/objects/&/|'; }}
             echo 99 > price.txt; commit; cp -f $(loose HEAD^) $(loose HEAD)"
        ));
        world.evaluate("--rev HEAD").is_refused("damaged or forged");
    }
}

#[test]
fn a_replace_ref_cannot_stand_in_for_the_commit() {
    let world = World::repository(PRICE_PLAN);
    world.sh("echo 99 > price.txt; commit; git replace HEAD HEAD^");
    world.evaluate("--rev HEAD").fails();
}

#[test]
fn a_folder_is_its_content_wherever_it_lies() {
    let world = World::new();
    world.write("plan.toml", &plan_running("test -f price.txt && test ! -e run.log && test -f docs/keep.log"));
    world.sh("echo 10 > price.txt; echo '*.log' > .gitignore; mkdir docs; echo '!keep.log' > docs/.gitignore; touch run.log docs/keep.log");
    world.evaluate("").is_refused("--plan crosscheck.toml");
    world.evaluate("--plan ../plan.toml").passes();
    assert_eq!(world.manifest()["target"]["base"], "none");
    world.sh("cp -r . ../copy; touch ../copy/other.log");
    world.validate("--plan ../plan.toml --target ../copy").passes();
    world.sh("mkdir ../copy/hidden; echo '*' > ../copy/hidden/.gitignore; echo 11 > price.txt");
    world.validate("--plan ../plan.toml --target ../copy").is_refused("hidden/.gitignore");
    world.validate("--plan ../plan.toml").is_refused("checked: price.txt");
}

#[test]
fn a_file_is_checked_alone() {
    let world = World::new();
    world.write("plan.toml", &plan_running("test \"$(ls -A)\" = price.txt"));
    world.evaluate("--plan ../plan.toml").is_refused("holds no file");
    world.sh("echo 10 > price.txt; touch neighbour");
    world.evaluate("--plan ../plan.toml --target price.txt").passes();
    world.sh("rm neighbour");
    world.validate("--plan ../plan.toml --target price.txt").passes();
    world.sh("chmod +x price.txt");
    world.validate("--plan ../plan.toml --target price.txt").is_refused("price.txt");
}

#[test]
fn a_target_that_changes_during_the_run_is_blocked() {
    let world = World::repository(&plan_running("echo late >> {dir}/repo/notes.txt"));
    world.evaluate("--sandbox none").is_blocked("Changed during the run: notes.txt");
    assert_eq!(world.problems("code"), ["stale-target"]);
}

#[test]
fn the_default_packet_is_this_targets_newest() {
    let world = World::repository(PRICE_PLAN);
    world.run("validate-receipt").is_refused("no packet is stored");
    world.run("evaluate --producer builder --output inside").is_refused("inside the target");
    world.run("evaluate --producer builder").passes();
    world.sh("echo 99 > price.txt; commit");
    world.run("evaluate --producer builder").fails();
    world.run("validate-receipt").fails();

    world.sh("git reset -q --hard HEAD~");
    world.run("validate-receipt").passes();
    world.sh("echo 10 >> price.txt; commit");
    world.run("validate-receipt").is_refused("changed after it was checked");
}

#[test]
fn a_changed_submodule_must_have_been_fetched() {
    let prepare =
        "git init -q ../part; (cd ../part; commit); git -c protocol.file.allow=always submodule -q add ../part part";
    let world = World::new().with_repository(&plan_running("! grep -r SECRET part"), prepare);
    world.sh("git clone -q . ../before; (cd part; echo SECRET > key; commit); commit; git submodule -q deinit -f part");
    world.evaluate("").is_blocked("has not fetched the work's change to part");
    world.evaluate("--waive part").passes();
    world.evaluate("--target ../before").passes().says("not fetched");
}

#[test]
fn a_url_is_the_digest_of_its_body() {
    let page = Arc::new(Mutex::new("10\n"));
    let shared = page.clone();
    let server = Server::start(move |call| match &*call.path {
        "/old" => Reply::text(301, "").with("Location", "/price.txt"),
        "/away" => Reply::text(302, "")
            .with("Location", &format!("{}/price.txt", call.origin.replace("127.0.0.1", "localhost"))),
        "/price.txt" => Reply::text(200, &shared.lock().unwrap()),
        _ => Reply::text(404, "10\n"),
    });
    let world = World::new();
    world.write("plan.toml", &plan_running("grep -rqx 10 ."));
    let at = |path| format!("--plan ../plan.toml --target {}{path}", server.origin);
    world.evaluate(&at("/gone")).is_refused("answered 404");
    world.evaluate(&at("/away")).is_refused("another host");
    world.evaluate(&at("/old").replace("://", "://ci:secret@")).is_refused("holds a login");
    world.evaluate(&at("/old")).passes();
    let target = &world.manifest()["target"];
    assert_eq!(
        [&target["locator"], &target["revision"]],
        [&format!("{}/old", server.origin), &Digest::of("10\n").to_string()]
    );
    world.validate(&at("/old")).passes();
    *page.lock().unwrap() = "11\n";
    world.validate(&at("/old")).is_refused("the target is now");
    assert_eq!(world.sh("ls -A ../tmp"), "");
}
