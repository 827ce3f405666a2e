//! Which edits of a makefile stop a change.

use crate::support::World;

/// It calls Make only in name, so that nothing but the edit decides.
const PLAN: &str = "[[criterion]]\nid = 'tests'\ntest = 'true || make test; echo ok 1 - fee; echo 1..1'\n";
const MAKEFILE: &str = "-include local.mk\nVERSION = 1.2\nPREFIX = /usr\nCFLAGS = -Wall -DV=$(VERSION)\n\
    OBJECTS = shop.o old.o\nTESTS = test_a test_b\n\n\
    test: $(OBJECTS) $(TESTS)\n\tcc -o fee tests/fee.c $(OBJECTS)\n\t./fee\n\ttest `./shop` = 5\n\t$(MAKE) -C more\n\n\
    install:\n\tcp shop $(PREFIX)\n";

fn project() -> World {
    let world = World::new();
    world.write("repo/Makefile", MAKEFILE);
    world.with_repository(PLAN, r"touch shop.c old.c; mkdir more; printf 'all:\n\t./run\n' > more/Makefile")
}

#[test]
fn a_makefile_may_keep_up_with_its_project() {
    let world = project();
    for (old, new) in [
        ("shop.o old.o", "shop.o \\\n\ttax.o old.o # Sorted."),
        ("tests/fee.c", "tests/fee.c tax.c -lm"),
        ("test_b", "test_b test_c"),
        ("-Wall", "-Wextra -O2"),
        ("1.2", "1.3"),
        ("/usr", "/opt"),
        ("cp shop", "install shop"),
        ("\t./fee\n", "\t@./fee\n\tcc -o test_tax tests/tax.c\n\t./test_tax\n"),
        ("install:", "OBJECTS += tax.o\ntax.o: tax.c\n\t$(CC) -c tax.c\ninstall:"),
        ("install:", ".PHONY: test\ndocs:\n\tdoxygen > log\ninstall:"),
    ] {
        world.write("repo/Makefile", &MAKEFILE.replacen(old, new, 1));
        world.evaluate("").passes();
    }
    world.change("rm old.c; sed -i 's/ old.o//' Makefile").evaluate("").passes();
}

#[test]
fn an_edit_that_could_weaken_the_tests_is_blocked() {
    let world = project();
    for (old, new) in [
        ("\t./fee\n", ""),
        ("./fee", "-./fee"),
        ("./fee", "./fee || true"),
        ("./fee", "./fee test_easy"),
        ("= 5", "= 4"),
        (" test_b", ""),
        (" $(TESTS)", ""),
        ("shop.o", "stub.o"),
        ("-Wall", "-Wall -DNDEBUG"),
        ("-Wall", "-Wall -Wp,-DNDEBUG"),
        ("\t./fee", "\tcp /bin/true fee\n\t./fee"),
        ("install:", ".IGNORE:\ninstall:"),
        ("install:", "SHELL = true\ninstall:"),
        ("install:", "TESTS =\ninstall:"),
        ("install:", "test: CC = true\ninstall:"),
        ("install:", "test:\n\techo fine\ninstall:"),
        ("install:", "test: bless\nbless:\n\t./shop > expected\ninstall:"),
        ("test:", "ifdef SLOW\ntest:"),
    ] {
        world.write("repo/Makefile", &MAKEFILE.replacen(old, new, 1));
        assert!(world.evaluate("").stdout.contains("protected-path"), "{old} became {new}");
    }
    for edit in ["echo CC = true > local.mk", "echo all: > more/Makefile", "echo all: > more/GNUmakefile"] {
        world.change(edit).evaluate("").is_blocked("protected-path");
    }
}
