//! The library and the SDKs, against the command that does the same. TypeScript needs `npm pack` to have run.

use std::path::Path;
use std::time::{Duration, Instant};

use crosscheck::state::StateCheck;
use crosscheck::{Subject, Unattended, Validation};

use crate::race::{CROSSCHECK, Track, medians, row};
use crate::state::{CHECK, shop, write_calls};

const SDK: &str = concat!(env!("CARGO_MANIFEST_DIR"), "/sdk");

/// Each prints the median of its own checks, in seconds.
const PYTHON: &str = "import json, statistics, sys, time, crosscheck
client = crosscheck.Crosscheck(registry_path='tools.json', database_url='shop.db')
calls = [json.loads(line) for line in open('events.ndjson')]
def once():
    began = time.perf_counter()
    with client.verify(workflow_id='w') as session:
        for call in calls: session.append_tool_v1(call['toolId'], call['params'])
    return time.perf_counter() - began
print(statistics.median(once() for _ in range(int(sys.argv[1]))))";
const NODE: &str = "const { Crosscheck } = await import(process.argv[2]);
const client = new Crosscheck({ registryPath: 'tools.json', databaseUrl: 'shop.db' });
const observations = fs.readFileSync('events.ndjson', 'utf8').trim().split('\\n').map((line) => JSON.parse(line));
const times = [];
while (times.length < process.argv[1]) {
  const began = performance.now();
  await client.check({ workflowId: 'w', observations });
  times.push((performance.now() - began) / 1000);
}
console.log(times.sort((a, b) => a - b)[times.length >> 1]);";

/// Each prints the median time of the call that it is given the name of.
const PYTHON_RECEIPTS: &str = "import statistics, sys, timeit, crosscheck
work = {'target': 'tree', 'plan': 'plan.toml'}
calls = {'evaluate': lambda: crosscheck.evaluate(producer='bench', **work), 'validate': lambda: crosscheck.validate_receipt(**work)}
print(statistics.median(timeit.repeat(calls[sys.argv[1]], number=1, repeat=21)))";
const NODE_RECEIPTS: &str = "const { evaluate, validateReceipt } = await import(process.argv[2]);
const work = { target: 'tree', plan: 'plan.toml' };
const calls = { evaluate: () => evaluate({ producer: 'bench', ...work }), validate: () => validateReceipt(work) };
const times = [];
while (times.length < 21) {
  const began = performance.now();
  await calls[process.argv[1]]();
  times.push((performance.now() - began) / 1000);
}
console.log(times.sort((a, b) => a - b)[10]);";

pub(crate) fn run() {
    let (track, command) = (shop(), format!("{CHECK} --db shop.db"));
    for (calls, name, rounds, goal) in [(1, "1 call", 21, "≤ it + 10 ms"), (100_000, "100,000 calls", 3, "")] {
        write_calls(&track, calls);
        let mut check = StateCheck::new("w", track.path("events.ndjson"), track.path("tools.json"));
        check.database = Some(track.path("shop.db").display().to_string());
        let times = medians(rounds, || (timed(|| check.run(&Unattended).unwrap()), track.crosscheck(&command)));
        row(&format!("The library, {name}"), "the command", times, "≤ 1×", None);

        for (sdk, took) in through_the_sdks(&track, [PYTHON, NODE], &rounds.to_string()) {
            row(&format!("{sdk}, {name}"), "the command", (took, times.1), goal, None);
        }
    }
    validation(&track);
}

/// Runs a script for each SDK, with one argument, and reads the time that it prints.
fn through_the_sdks(track: &Track, [python, node]: [&str; 2], argument: &str) -> Vec<(&'static str, Duration)> {
    let module = format!("{SDK}/typescript/dist/index.js");
    let node = ["node", "--input-type=module", "-e", node, argument, &module];
    let sdks = [("Python", &["python3", "-c", python, argument][..]), ("TypeScript", &node)];
    let time = |(sdk, words)| {
        let mut program = track.command(words);
        let output =
            program.env("CROSSCHECK_BIN", CROSSCHECK).env("PYTHONPATH", format!("{SDK}/python/src")).output().unwrap();
        let seconds = String::from_utf8_lossy(&output.stdout).trim().parse().unwrap_or_else(|_| panic!("{output:?}"));
        (sdk, Duration::from_secs_f64(seconds))
    };
    sdks.into_iter().take(1 + usize::from(Path::new(&module).exists())).map(time).collect()
}

fn validation(track: &Track) {
    crate::large::plan(track, "run = 'true'");
    track.sh(&crate::large::history(2));
    track.crosscheck("evaluate --target tree --plan plan.toml --producer bench --output packet");
    let mut validation = Validation::of(Subject::at(track.path("tree")));
    (validation.subject.plan, validation.packet) = (Some(track.path("plan.toml")), Some(track.path("packet")));
    validation.trust.own_key_file = Some(track.path(".config/crosscheck/signing-key.pem"));
    let times = medians(21, || {
        let own = timed(|| crosscheck::validate_receipt(&validation, &Unattended).unwrap());
        (own, track.crosscheck("validate-receipt packet --target tree --plan plan.toml"))
    });
    row("The library, `validate_receipt` of a small repository", "the command", times, "≤ 1×", None);

    for (name, arguments) in [("evaluate", "evaluate --producer bench"), ("validate", "validate-receipt")] {
        let arguments = format!("{arguments} --target tree --plan plan.toml");
        let (command, _) = medians(21, || (track.crosscheck(&arguments), Duration::ZERO));
        for (sdk, took) in through_the_sdks(track, [PYTHON_RECEIPTS, NODE_RECEIPTS], name) {
            row(&format!("{sdk}, `{name}` of the same"), "the command", (took, command), "≤ it + 10 ms", None);
        }
    }
}

fn timed<T>(work: impl FnOnce() -> T) -> Duration {
    let began = Instant::now();
    let _result = work();
    began.elapsed()
}
