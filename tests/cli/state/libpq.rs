//! PostgreSQL's settings, against a server whose certificates follow the recipes in its manual.

use std::process::{Child, Stdio};

use super::{PAID, Shop, row};
use crate::support::has;

/// A root signs an intermediate, which signs the server and a client. Those two are of version 1.
const RECIPES: &str = r"
    request() { openssl req -new -nodes -out $1.csr -keyout $1.key -subj /CN=$2; chmod og-rwx $1.key; }
    printf 'basicConstraints=critical,CA:TRUE\nsubjectKeyIdentifier=hash\n' > ca.cnf
    request root root; openssl x509 -req -in root.csr -days 2 -extfile ca.cnf -signkey root.key -out root.crt
    request middle middle
    openssl x509 -req -in middle.csr -days 2 -extfile ca.cnf -CA root.crt -CAkey root.key -CAcreateserial -out middle.crt
    for pair in server:localhost client:holder; do
        request ${pair%:*} ${pair#*:}
        openssl x509 -req -in ${pair%:*}.csr -days 2 -CA middle.crt -CAkey middle.key -CAcreateserial -out ${pair%:*}.crt
        cat middle.crt >> ${pair%:*}.crt
    done
    openssl req -new -x509 -days 2 -nodes -out self.crt -keyout self.key -subj /CN=localhost; chmod og-rwx self.key";

/// A server refuses to run as root.
const AS_ITS_OWNER: &str = r#"cd "$PG"; PATH=$(ls -d /usr/lib/postgresql/*/bin | tail -1):$PATH
    if [ "$(id -u)" = 0 ]; then chown -R nobody .; owner='setpriv --reuid nobody --regid nogroup --clear-groups'; fi"#;

struct Server(Child);

impl Server {
    fn start(shop: &Shop, port: u16, certificate: &str) -> Self {
        let flags = format!(
            "-F -D data -k '' -h 127.0.0.1 -p {port} --ssl=on --ssl_ca_file=$PG/root.crt \
             --ssl_cert_file=$PG/{certificate}.crt --ssl_key_file=$PG/{certificate}.key"
        );
        let mut command = shop.0.command("sh");
        command.args(["-c", &format!("{AS_ITS_OWNER}\nexec $owner postgres {flags}")]).stderr(Stdio::null());
        let server = Self(command.spawn().unwrap());
        shop.0
            .sh(&format!("for _ in $(seq 300); do pg_isready -qh 127.0.0.1 -p {port} && exit; sleep 0.1; done; false"));
        server
    }
}

impl Drop for Server {
    fn drop(&mut self) {
        let _ = std::process::Command::new("sh").args(["-c", &format!("kill -INT {}", self.0.id())]).status();
        let _ = self.0.wait();
    }
}

#[test]
fn a_connection_follows_libpq() {
    if !has("ls /usr/lib/postgresql/*/bin/initdb && openssl version") {
        return;
    }
    let (mut shop, folder) = (Shop::new("", &[row("orders", "id")]), tempfile::tempdir().unwrap());
    let port = std::net::TcpListener::bind("127.0.0.1:0").unwrap().local_addr().unwrap().port();
    shop.record(&[(0, PAID)]);
    shop.0.set("PG", folder.path().to_str().unwrap());
    shop.0.sh(&format!(
        "{RECIPES}\ncp *.crt *.key $PG\n{AS_ITS_OWNER}\n$owner initdb -N -A trust -U owner --locale C data
        printf 'hostssl all holder all cert\\nhost all keeper all scram-sha-256\\nhost all all all trust\\n' > data/pg_hba.conf"
    ));
    let server = Server::start(&shop, port, "server");
    shop.0.sh(&format!(
        "psql -Xq -h 127.0.0.1 -p {port} -U owner postgres -c \"CREATE TABLE orders AS SELECT 1 id, 'paid' status;
        CREATE ROLE holder LOGIN SUPERUSER; CREATE ROLE keeper LOGIN SUPERUSER PASSWORD 'a:b'\"
        echo 'localhost:*:*:keeper:a\\:b' > passwords; chmod 600 passwords
        printf '[shop]\\nsslmode=verify-full\\nsslrootcert=self.crt\\n' > services"
    ));
    let agrees_with_psql = |variables: &str, user_and_host: &str, options: &str, connects: bool| {
        let url = format!("postgres://{user_and_host}:{port}/postgres?{options}");
        let check = "crosscheck check --workflow-id w --events events.ndjson --registry tools.json --db";
        for program in [check, "psql -Xwc ''"] {
            let said = shop.0.sh(&format!("{variables} {program} '{url}' 2>&1 && echo connected || true"));
            assert_eq!(said.ends_with("connected"), connects, "{variables} {program} {url}: {said}");
        }
    };
    let verified = "sslmode=verify-full&sslrootcert=root.crt";
    for (variables, user_and_host, options, connects) in [
        ("", "owner@localhost", "", true),
        ("PGSSLMODE=verify-full", "owner@localhost", "", false),
        ("PGSSLMODE=verify-full", "owner@localhost", "sslmode=require", true),
        ("PGSSLMODE=verify-full PGSSLROOTCERT=root.crt", "owner@localhost", "", true),
        ("PGSSLMODE=require PGSSLROOTCERT=self.crt", "owner@localhost", "", false),
        ("", "owner@127.0.0.1", verified, false),
        ("", "owner@127.0.0.1", "sslmode=verify-ca&sslrootcert=root.crt&ssl_max_protocol_version=TLSv1.2", true),
        ("", "holder@localhost", verified, false),
        ("PGSSLCERT=client.crt PGSSLKEY=client.key", "holder@localhost", verified, true),
        ("", "keeper@localhost", "", false),
        ("PGUSER=keeper PGPASSWORD=a:b", "localhost", "", true),
        ("PGPASSFILE=passwords", "keeper@localhost", "", true),
        ("PGSERVICEFILE=services PGSERVICE=shop", "owner@localhost", "", false),
    ] {
        agrees_with_psql(variables, user_and_host, options, connects);
    }
    drop(server);
    let _server = Server::start(&shop, port, "self");
    agrees_with_psql("", "owner@localhost", verified, false);
    shop.0.sh("mkdir ~/.postgresql; cp self.crt ~/.postgresql/root.crt");
    agrees_with_psql("PGSSLMODE=verify-full", "owner@localhost", "", true);
}
