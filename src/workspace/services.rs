//! Starting a criterion's servers inside its sandbox, where they end with its command.

use std::fmt::Write;
use std::net::{Ipv4Addr, TcpListener};
use std::path::{Path, PathBuf};
use std::time::Duration;

use crate::contract::{Finding, Owner, Rule, SandboxRecord};
use crate::plan::{PlannedCriterion, Service, ServiceKind};
use crate::sandbox::Folders;
use crate::support::paths;
use crate::support::text::shell_word;

/// The status of a script whose server did not start. The script also leaves a mark, since a command could exit so too.
const NOT_READY: i32 = 125;

/// Starts `$3` in a folder of its own, and waits up to `$2` seconds for `$4` to succeed.
const FUNCTIONS: &str = r#"to_stop=
start() {
    own="$TMPDIR/service-$1"
    mkdir -p "$own" || exit 125
    SERVICE="$own" /bin/sh -c "$3" "$0" > "$own/log" 2>&1 < /dev/null 3<&- 4<&- &
    server=$!
    sleep "$2" < /dev/null > /dev/null 2>&1 &
    timer=$!
    { until SERVICE="$own" /bin/sh -c "$4" "$0" > "$own/ready" 2>&1; do sleep 0.02; done; : > "$own/is-ready"; } < /dev/null &
    until [ -e "$own/is-ready" ]; do
        if [ -n "$server" ] && ! kill -0 $server 2> /dev/null; then
            wait $server && server= || give_up
        fi
        kill -0 $timer 2> /dev/null || give_up
        sleep 0.02
    done
    kill $timer 2> /dev/null
}
give_up() {
    tail -n 40 "$own/log" "$own/ready" 2> /dev/null | grep -v '^==> '
    : > "$own/has-failed"
    exit 125
}
"#;
/// Every process ends with the command anyway, but PostgreSQL has to be asked, or it leaves shared memory behind.
const RUN_AND_STOP: &str = r#""$@"
status=$?
for server in $to_stop; do kill -QUIT $server && wait $server; done 2> /dev/null
exit $status"#;

/// What Crosscheck knows of one kind of server.
struct Server {
    program: &'static str,
    package: &'static str,
    /// Where distributions put it, off `PATH`. A `*` stands for a version.
    folders: &'static [&'static str],
    usual_port: u16,
    /// In these three, `{bin}` stands for the program's folder and `{port}` for the port.
    run: &'static str,
    ready: &'static str,
    url: &'static str,
}

const POSTGRES: Server = Server {
    program: "postgres",
    package: "postgresql",
    folders: &["/usr/lib/postgresql/*/bin"],
    usual_port: 5432,
    run: r#"{bin}/initdb -D "$SERVICE/data" -U postgres -A trust -E UTF8 --no-sync > /dev/null &&
        exec {bin}/postgres -D "$SERVICE/data" -h 127.0.0.1 -p {port} -k '' -F -c full_page_writes=off"#,
    ready: r#"grep -qs '^ready' "$SERVICE/data/postmaster.pid""#,
    url: "postgresql://postgres@127.0.0.1:{port}/postgres",
};
const MARIADB: Server = Server {
    program: "mariadbd",
    package: "mariadb-server",
    folders: &["/usr/sbin", "/usr/libexec"],
    usual_port: 3306,
    run: r#"PATH={bin}:{bin}/../bin:{bin}/../scripts:$PATH && cd "$SERVICE" &&
        set -- --no-defaults --datadir="$SERVICE/data" --innodb-log-file-size=8M --innodb-flush-method=nosync &&
        mariadb-install-db "$@" --auth-root-authentication-method=normal --skip-name-resolve --skip-test-db > /dev/null &&
        echo 'CREATE DATABASE test;' > init.sql &&
        exec mariadbd "$@" --bind-address=127.0.0.1 --port={port} --socket=./socket --character-set-server=utf8mb4 \
            --init-file="$SERVICE/init.sql""#,
    ready: r#"grep -q 'ready for connections' "$SERVICE/log""#,
    url: "mysql://root@127.0.0.1:{port}/test",
};
const REDIS: Server = Server {
    program: "redis-server",
    package: "redis-server",
    folders: &[],
    usual_port: 6379,
    run: r#"cd "$SERVICE" && exec {bin}/redis-server --bind 127.0.0.1 --port {port} --save ''"#,
    ready: r#"grep -q 'Ready to accept connections' "$SERVICE/log""#,
    url: "redis://127.0.0.1:{port}/0",
};

/// The servers of one run.
pub(super) struct Services<'a> {
    services: Vec<&'a Service>,
    /// Starts them, and then runs its own arguments.
    pub(super) script: String,
}

impl Server {
    fn of(kind: ServiceKind) -> &'static Self {
        match kind {
            ServiceKind::Postgres => &POSTGRES,
            ServiceKind::Mysql => &MARIADB,
            ServiceKind::Redis => &REDIS,
        }
    }

    /// The folder of the program on `PATH`, or else of the newest that the distribution has installed.
    fn folder(&self, target: &Path) -> Option<PathBuf> {
        if let Some(program) = paths::find_program(self.program, target) {
            // Its helpers lie beside the real file. A program that goes by the name it is called by stays where it is.
            let real = program.canonicalize().ok().filter(|real| real.ends_with(self.program));
            return real.unwrap_or(program).parent()?.canonicalize().ok();
        }
        let versions = |pattern: &&str| match pattern.split_once("/*/") {
            None => vec![PathBuf::from(pattern)],
            Some((root, rest)) => {
                std::fs::read_dir(root).into_iter().flatten().flatten().map(|entry| entry.path().join(rest)).collect()
            }
        };
        let folders = self.folders.iter().flat_map(versions).filter(|folder| folder.join(self.program).is_file());
        folders.max_by_key(|folder| (folder.as_os_str().len(), folder.clone()))
    }
}

/// Where the program of a service lies, or the package that would bring it.
pub(crate) fn find_server(kind: ServiceKind, target: &Path) -> Result<PathBuf, &'static str> {
    let server = Server::of(kind);
    server.folder(target).map(|folder| folder.join(server.program)).ok_or(server.package)
}

impl<'a> Services<'a> {
    /// Fails with the reason why a criterion's servers cannot be started here.
    pub(super) fn of(
        criterion: &PlannedCriterion,
        planned: &'a [Service],
        sandbox: SandboxRecord,
        target: &Path,
    ) -> Result<Self, Box<Finding>> {
        let has_own_loopback = sandbox == SandboxRecord::Bubblewrap && !criterion.network();
        let (mut services, mut script, mut ports) = (Vec::new(), FUNCTIONS.to_owned(), Vec::new());
        for (number, id) in criterion.services().iter().enumerate() {
            let Some(service) = planned.iter().find(|service| service.id == *id) else {
                return Err(blocked(format!("The plan has no service `{id}`."), "Add it, or correct the name."));
            };
            if matches!(sandbox, SandboxRecord::Landlock { .. }) && !criterion.network() {
                let cause = format!("The service `{id}` needs loopback, which is unavailable under Landlock.");
                return Err(blocked(cause, "Install bubblewrap and allow it user namespaces."));
            }
            let (run, ready) = match service.kind.map(Server::of) {
                None => (
                    service.run.as_deref().unwrap_or_default().to_owned(),
                    service.ready.as_deref().unwrap_or_default().to_owned(),
                ),
                Some(server) => {
                    let Some(folder) = server.folder(target) else {
                        let cause = format!("The service `{id}` needs {}, which is not installed.", server.program);
                        return Err(blocked(cause, &format!("Install the package {}.", server.package)));
                    };
                    let port = choose_port(server, has_own_loopback, &ports)?;
                    ports.push(port);
                    let fill = |text: &str| {
                        text.replace("{port}", &port.to_string())
                            .replace("{bin}", &shell_word(&folder.to_string_lossy()))
                    };
                    if let Some(name) = &service.url_env {
                        let _ = writeln!(script, "export {name}={}", fill(server.url));
                    }
                    (fill(server.run), fill(server.ready))
                }
            };
            let seconds = service.timeout().as_secs_f64();
            let _ = writeln!(script, "start {number} {seconds} {} {}", shell_word(&run), shell_word(&ready));
            if matches!(service.kind, Some(ServiceKind::Postgres)) {
                script += "to_stop=\"$to_stop $server\"\n";
            }
            services.push(service);
        }
        Ok(Self { services, script: script + RUN_AND_STOP })
    }

    pub(super) fn is_empty(&self) -> bool {
        self.services.is_empty()
    }

    /// The longest that they may take to start.
    pub(super) fn timeout(&self) -> Duration {
        self.services.iter().map(|service| service.timeout()).sum()
    }

    /// Why the command never ran, if a server is the cause.
    pub(super) fn failure(&self, status: i32, folders: &Folders) -> Option<Finding> {
        let temporary = folders.real.join(Folders::TEMPORARY);
        let has_failed =
            |number: &usize| temporary.join(format!("service-{number}/has-failed")).symlink_metadata().is_ok();
        let service = self.services[(0..self.services.len()).find(has_failed).filter(|_| status == NOT_READY)?];
        let cause = format!(
            "The service `{}` stopped, or was not ready within {}.",
            service.id,
            humantime::format_duration(service.timeout())
        );
        Some(*blocked(cause, "Read its log, then repair the server or give the service a longer `timeout`."))
    }
}

/// On a loopback of its own, a server gets its usual port, which a project's settings may name. On the machine's, that
/// port could be a real database's.
fn choose_port(server: &Server, has_own_loopback: bool, taken: &[u16]) -> Result<u16, Box<Finding>> {
    if has_own_loopback {
        return Ok((server.usual_port..u16::MAX).find(|port| !taken.contains(port)).unwrap_or(server.usual_port));
    }
    let address = TcpListener::bind((Ipv4Addr::LOCALHOST, 0)).and_then(|listener| listener.local_addr());
    let no_port = |error| blocked(format!("No port is free for a service: {error}."), "Evaluate again.");
    address.map(|address| address.port()).map_err(no_port)
}

fn blocked(cause: String, action: &str) -> Box<Finding> {
    Finding::whole(Rule::Inconclusive, cause).with_action(Owner::Verifier, action).into()
}
