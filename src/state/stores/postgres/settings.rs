//! A connection's settings, gathered as libpq gathers them: the URL, then a service file, then the variables.

use std::collections::BTreeMap;
use std::fs;
use std::os::unix::fs::PermissionsExt;
use std::path::{Path, PathBuf};

use percent_encoding::percent_decode_str;
use tokio_postgres::Config;

use crate::state::stores::setup::setting;
use crate::support::http::describe;
use crate::support::input::{SETTINGS_MIB, Source};

/// Each option that a variable can give.
const VARIABLES: [(&str, &str); 27] = [
    ("application_name", "PGAPPNAME"),
    ("channel_binding", "PGCHANNELBINDING"),
    ("connect_timeout", "PGCONNECT_TIMEOUT"),
    ("dbname", "PGDATABASE"),
    ("gssencmode", "PGGSSENCMODE"),
    ("host", "PGHOST"),
    ("hostaddr", "PGHOSTADDR"),
    ("load_balance_hosts", "PGLOADBALANCEHOSTS"),
    ("options", "PGOPTIONS"),
    ("passfile", "PGPASSFILE"),
    ("password", "PGPASSWORD"),
    ("port", "PGPORT"),
    ("require_auth", "PGREQUIREAUTH"),
    ("requirepeer", "PGREQUIREPEER"),
    ("requiressl", "PGREQUIRESSL"),
    ("ssl_max_protocol_version", "PGSSLMAXPROTOCOLVERSION"),
    ("ssl_min_protocol_version", "PGSSLMINPROTOCOLVERSION"),
    ("sslcert", "PGSSLCERT"),
    ("sslcertmode", "PGSSLCERTMODE"),
    ("sslcrl", "PGSSLCRL"),
    ("sslcrldir", "PGSSLCRLDIR"),
    ("sslkey", "PGSSLKEY"),
    ("sslmode", "PGSSLMODE"),
    ("sslnegotiation", "PGSSLNEGOTIATION"),
    ("sslrootcert", "PGSSLROOTCERT"),
    ("sslsni", "PGSSLSNI"),
    ("target_session_attrs", "PGTARGETSESSIONATTRS"),
];

/// These options change nothing about who is asked or what is read.
const WITHOUT_EFFECT: [&str; 6] =
    ["client_encoding", "fallback_application_name", "gsslib", "krbsrvname", "sslcompression", "sslpassword"];
/// Where packages of PostgreSQL put the socket.
const SOCKET_FOLDERS: [&str; 2] = ["/var/run/postgresql", "/tmp"];

/// The options that have not been used yet.
pub(super) struct Settings(BTreeMap<String, String>);

impl Settings {
    /// `url` starts at its `://`.
    pub(super) fn gather(url: &str) -> Result<Self, String> {
        let mut settings = Self::of_url(url)?;
        if let Some(service) = settings.take("service").or_else(|| setting(&["PGSERVICE"])) {
            settings.add_service(&service)?;
        }
        for (option, variable) in VARIABLES {
            if let Some(value) = setting(&[variable]) {
                settings.0.entry(option.into()).or_insert(value);
            }
        }
        Ok(settings)
    }

    fn of_url(url: &str) -> Result<Self, String> {
        let rest = url.trim_start_matches("://");
        let authority = &rest[..rest.find('/').unwrap_or(rest.len())];
        let (login, rest) = authority.find('@').map_or(("", rest), |at| (&rest[..at], &rest[at + 1..]));
        let (user, password) = login.split_once(':').unwrap_or((login, ""));
        let (address, query) = rest.split_once('?').unwrap_or((rest, ""));
        let (servers, database) = address.split_once('/').unwrap_or((address, ""));
        let (hosts, ports): (Vec<_>, Vec<_>) = servers.split(',').map(host_and_port).unzip();
        let (hosts, ports) = (hosts.join(","), ports.join(","));

        let mut options =
            vec![("user", user), ("password", password), ("host", &hosts), ("port", &ports), ("dbname", database)];
        for pair in query.split('&').filter(|pair| !pair.is_empty()) {
            options.push(match pair.split_once('=').ok_or("an option of the URL has no `=`")? {
                ("ssl", "true") => ("sslmode", "require"),
                option => option,
            });
        }
        let decode = |text| percent_decode_str(text).decode_utf8_lossy().into_owned();
        let given = options.into_iter().filter(|(_, value)| !value.is_empty());
        Ok(Self(given.map(|(name, value)| (decode(name), decode(value))).collect()))
    }

    fn add_service(&mut self, service: &str) -> Result<(), String> {
        let own = setting(&["PGSERVICEFILE"]).map(PathBuf::from).or_else(|| in_home(".pg_service.conf"));
        let shared = setting(&["PGSYSCONFDIR"]).map(|folder| Path::new(&folder).join("pg_service.conf"));
        let heading = format!("[{service}]");
        for source in own.iter().chain(&shared).filter_map(|file| Source::read(file, SETTINGS_MIB).ok()) {
            let mut lines = source.text.lines().map(str::trim).skip_while(|line| *line != heading);
            if lines.next().is_some() {
                let section = lines.take_while(|line| !line.starts_with('[')).filter(|line| !line.starts_with('#'));
                for (option, value) in section.filter_map(|line| line.split_once('=')) {
                    self.0.entry(option.trim().into()).or_insert_with(|| value.trim().into());
                }
                return Ok(());
            }
        }
        Err(format!("no service file defines `{service}`"))
    }

    pub(super) fn take(&mut self, option: &str) -> Option<String> {
        self.0.remove(option)
    }

    /// Whether every host is a Unix socket, on which libpq uses no TLS.
    pub(super) fn names_only_sockets(&self) -> bool {
        let are_folders = |hosts: &String| hosts.split(',').all(|host| host.starts_with('/'));
        !self.0.contains_key("hostaddr") && self.0.get("host").is_none_or(are_folders)
    }

    /// Hands the remaining options to the driver, which refuses any that it does not know.
    pub(super) fn into_config(mut self) -> Result<Config, String> {
        // Connecting without a protection that was asked for would be a silent downgrade.
        let needs_gss = self.take("gssencmode").is_some_and(|mode| mode == "require");
        let unsupported = ["require_auth", "requirepeer"].into_iter().find(|option| self.0.contains_key(*option));
        if let Some(option) = unsupported.or(needs_gss.then_some("gssencmode=require")) {
            return Err(format!("`{option}` is not supported; use `sslmode=verify-full` instead"));
        }
        self.0.retain(|option, _| !WITHOUT_EFFECT.contains(&option.as_str()));
        self.fill_in_defaults();
        let quoted = |(option, value): (&String, &String)| {
            format!("{option}='{}'", value.replace('\\', r"\\").replace('\'', r"\'"))
        };
        let hosts = self.take("host").unwrap_or_default();
        let text = self.0.iter().map(quoted).collect::<Vec<_>>().join(" ");
        let mut config: Config = text.parse().map_err(|error| describe(&error))?;
        for host in hosts.split(',') {
            config.host(host);
        }
        Ok(config)
    }

    fn fill_in_defaults(&mut self) {
        if let Some(user) = setting(&["PGUSER", "USER"]) {
            self.0.entry("user".into()).or_insert(user);
        }
        let socket_folder = SOCKET_FOLDERS.into_iter().find(|folder| Path::new(folder).is_dir()).unwrap_or_default();
        let host = self.0.get("hostaddr").map_or(socket_folder, String::as_str).to_owned();
        self.0.entry("host".into()).or_insert(host);
        let file = self.take("passfile").map(PathBuf::from).or_else(|| in_home(".pgpass"));
        if let Some(password) = file.and_then(|file| self.password_in(&file)) {
            self.0.entry("password".into()).or_insert(password);
        }
    }

    /// As in libpq, a password file that others can read is not used.
    fn password_in(&self, file: &Path) -> Option<String> {
        const GROUP_AND_OTHERS: u32 = 0o077;
        if file.metadata().ok()?.permissions().mode() & GROUP_AND_OTHERS != 0 {
            return None;
        }
        let first = |option: &str| self.0.get(option).and_then(|values| values.split(',').next());
        let user = first("user").unwrap_or_default();
        let host = first("host").filter(|host| !SOCKET_FOLDERS.contains(host)).unwrap_or("localhost");
        let wanted = [host, first("port").unwrap_or("5432"), first("dbname").unwrap_or(user), user];
        let matches = |fields: &Vec<String>| {
            fields.len() > wanted.len()
                && fields.iter().zip(wanted).all(|(field, value)| field == "*" || field == value)
        };
        let source = Source::read(file, SETTINGS_MIB).ok()?;
        source.text.lines().map(password_file_fields).find(matches).map(|mut fields| fields.swap_remove(wanted.len()))
    }
}

/// Parses a text as a URL and as a line of a password file. It reads no file and connects to nothing.
#[cfg(any(test, fuzzing))]
pub(crate) fn parse_for_fuzzing(text: &str) {
    drop((Settings::of_url(text), password_file_fields(text)));
}

fn host_and_port(server: &str) -> (&str, &str) {
    match server.strip_prefix('[').and_then(|rest| rest.split_once(']')) {
        Some((host, port)) => (host, port.trim_start_matches(':')),
        None => server.split_once(':').unwrap_or((server, "")),
    }
}

fn password_file_fields(line: &str) -> Vec<String> {
    let mut fields = Vec::new();
    let mut field = String::new();
    let mut characters = line.chars();
    while let Some(character) = characters.next() {
        match character {
            ':' => fields.push(std::mem::take(&mut field)),
            '\\' => field.extend(characters.next()),
            _ => field.push(character),
        }
    }
    fields.push(field);
    fields
}

/// The file of this name in the home folder, if there is one.
pub(super) fn in_home(name: &str) -> Option<PathBuf> {
    std::env::home_dir().map(|home| home.join(name)).filter(|file| fs::exists(file).unwrap_or(true))
}
