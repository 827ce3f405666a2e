//! libpq's TLS options, which the driver does not read itself.

use std::fs;
use std::path::{Path, PathBuf};
use std::sync::Arc;

use rustls::crypto::{CryptoProvider, aws_lc_rs};
use rustls::pki_types::pem::PemObject;
use rustls::pki_types::{CertificateDer, CertificateRevocationListDer, PrivateKeyDer};
use rustls::sign::{CertifiedKey, SingleCertAndKey};
use rustls::version::{TLS12, TLS13};
use rustls::{ClientConfig, SupportedProtocolVersion};
use rustls_platform_verifier::BuilderVerifierExt;
use tokio_postgres::config::SslMode;

use super::settings::{Settings, in_home};
use super::verifier::{Authorities, Verifier};

const SYSTEM_ROOTS: &str = "system";

/// How far the server must prove who it is.
#[derive(Clone, Copy, PartialEq, PartialOrd)]
enum Mode {
    Disable,
    Prefer,
    Require,
    VerifyCa,
    VerifyFull,
}

/// Takes the TLS options out of the settings.
pub(super) fn configure(settings: &mut Settings) -> Result<(SslMode, ClientConfig), String> {
    let named_roots = settings.take("sslrootcert").map(PathBuf::from);
    let mode = mode(settings, named_roots.as_deref())?;
    let roots = match mode {
        Mode::Disable => None,
        Mode::Prefer => named_roots,
        _ => named_roots.or_else(|| in_home(".postgresql/root.crt")),
    };
    let ssl_mode = match mode {
        Mode::Disable => SslMode::Disable,
        Mode::Prefer if roots.is_none() => SslMode::Prefer,
        _ => SslMode::Require,
    };

    let provider = Arc::new(aws_lc_rs::default_provider());
    let builder = ClientConfig::builder_with_provider(provider.clone()).with_protocol_versions(&versions(settings));
    let builder = builder.map_err(|_| "the TLS versions that are allowed include neither 1.2 nor 1.3")?;
    let revocation_files = revocation_files(settings)?;
    let uses_system_roots = roots.as_deref().map_or(mode >= Mode::VerifyCa, |file| file == SYSTEM_ROOTS);
    let builder = if uses_system_roots {
        if !revocation_files.is_empty() {
            return Err("a revocation list needs its authority's file in `sslrootcert`".into());
        }
        builder.with_platform_verifier().map_err(|error| format!("the system's roots cannot be used: {error}"))?
    } else {
        let authorities = roots.map(|file| authorities(&file, &revocation_files, mode)).transpose()?;
        builder.dangerous().with_custom_certificate_verifier(Arc::new(Verifier::new(authorities, provider.clone())))
    };
    let mut config = match client_certificate(settings, mode, &provider)? {
        Some(key) => builder.with_client_cert_resolver(Arc::new(SingleCertAndKey::from(key))),
        None => builder.with_no_client_auth(),
    };
    config.enable_sni = settings.take("sslsni").is_none_or(|value| value != "0");
    config.alpn_protocols = vec![b"postgresql".into()];
    Ok((ssl_mode, config))
}

fn mode(settings: &mut Settings, roots: Option<&Path>) -> Result<Mode, String> {
    let is_required = settings.take("requiressl").is_some_and(|value| value == "1");
    let mode = match settings.take("sslmode").as_deref() {
        None if roots.is_some_and(|file| file == SYSTEM_ROOTS) => Mode::VerifyFull,
        None if is_required => Mode::Require,
        None | Some("allow" | "prefer") => Mode::Prefer,
        Some("disable") => Mode::Disable,
        Some("require") => Mode::Require,
        Some("verify-ca") => Mode::VerifyCa,
        Some("verify-full") => Mode::VerifyFull,
        Some(_) => return Err("`sslmode` is not one of libpq's".into()),
    };
    Ok(if settings.names_only_sockets() { Mode::Disable } else { mode })
}

fn versions(settings: &mut Settings) -> Vec<&'static SupportedProtocolVersion> {
    let oldest = settings.take("ssl_min_protocol_version").unwrap_or_default().to_lowercase();
    let newest = settings.take("ssl_max_protocol_version").map_or("tlsv1.3".into(), |name| name.to_lowercase());
    let known = [("tlsv1.2", &TLS12), ("tlsv1.3", &TLS13)].into_iter();
    known.filter(|(name, _)| (&*oldest..=&*newest).contains(name)).map(|(_, version)| version).collect()
}

fn revocation_files(settings: &mut Settings) -> Result<Vec<PathBuf>, String> {
    let mut files = Vec::from_iter(settings.take("sslcrl").map(PathBuf::from));
    match settings.take("sslcrldir") {
        Some(folder) => {
            let entries = fs::read_dir(&folder).map_err(|error| format!("cannot read {folder}: {error}"))?;
            files.extend(entries.flatten().map(|entry| entry.path()));
        }
        None if files.is_empty() => files.extend(in_home(".postgresql/root.crl")),
        None => {}
    }
    Ok(files)
}

fn authorities(roots: &Path, revocation_files: &[PathBuf], mode: Mode) -> Result<Authorities, String> {
    let mut revocations: Vec<CertificateRevocationListDer<'_>> = Vec::new();
    for file in revocation_files {
        revocations.extend(read_pem(file, "sslcrl")?);
    }
    Ok(Authorities { roots: read_pem(roots, "sslrootcert")?, revocations, checks_name: mode == Mode::VerifyFull })
}

fn client_certificate(
    settings: &mut Settings,
    mode: Mode,
    provider: &CryptoProvider,
) -> Result<Option<CertifiedKey>, String> {
    let mut file = |option, default| settings.take(option).map(PathBuf::from).or_else(|| in_home(default));
    let certificate = file("sslcert", ".postgresql/postgresql.crt");
    let key = file("sslkey", ".postgresql/postgresql.key");
    let is_withheld = settings.take("sslcertmode").is_some_and(|value| value == "disable") || mode == Mode::Disable;
    let Some(certificate) = certificate.filter(|_| !is_withheld) else { return Ok(None) };
    let chain: Vec<CertificateDer<'_>> = read_pem(&certificate, "sslcert")?;
    let key = key.ok_or("`sslcert` needs its key in `sslkey`")?;
    let key: PrivateKeyDer<'_> =
        read_pem(&key, "sslkey").map_err(|error| format!("{error}; it must be an unencrypted PEM key"))?.remove(0);
    let key = provider.key_provider.load_private_key(key).map_err(|error| format!("`sslkey` is unusable: {error}"))?;
    Ok(Some(CertifiedKey::new(chain, key)))
}

/// Reads one or more items from a PEM file.
fn read_pem<T: PemObject>(file: &Path, option: &str) -> Result<Vec<T>, String> {
    let fault = match T::pem_file_iter(file).and_then(Iterator::collect::<Result<Vec<_>, _>>) {
        Ok(items) if !items.is_empty() => return Ok(items),
        Ok(_) => "it holds nothing of that kind".into(),
        Err(error) => error.to_string(),
    };
    Err(format!("{} cannot be used as `{option}`: {fault}", file.display()))
}
