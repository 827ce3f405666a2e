//! Decides whether a server's certificate is trusted, as libpq does.
//!
//! The recipes in PostgreSQL's manual make certificates that the web's rules reject: of version 1, marked as an
//! authority, or with the host only in the common name. Those forms alone are checked here, and the rest by webpki.

use std::net::IpAddr;
use std::sync::Arc;

use rustls::client::WebPkiServerVerifier;
use rustls::client::danger::{HandshakeSignatureValid, ServerCertVerified, ServerCertVerifier};
use rustls::crypto::CryptoProvider;
use rustls::pki_types::{
    CertificateDer, CertificateRevocationListDer, ServerName, SignatureVerificationAlgorithm, UnixTime,
};
use rustls::{CertificateError, DigitallySignedStruct, Error, RootCertStore, SignatureScheme};
use x509_cert::Certificate;
use x509_cert::crl::CertificateList;
use x509_cert::der::oid::AssociatedOid;
use x509_cert::der::oid::db::{rfc4519, rfc5280};
use x509_cert::der::{Decode, Encode};
use x509_cert::ext::pkix::name::GeneralName;
use x509_cert::ext::pkix::{BasicConstraints, ExtendedKeyUsage, KeyUsage, NameConstraints, SubjectAltName};
use x509_cert::spki::AlgorithmIdentifierOwned;

const LONGEST_CHAIN: u8 = 8;

/// The authorities of `sslrootcert`, and what they must vouch for.
#[derive(Debug)]
pub(super) struct Authorities {
    pub(super) roots: Vec<CertificateDer<'static>>,
    pub(super) revocations: Vec<CertificateRevocationListDer<'static>>,
    pub(super) checks_name: bool,
}

#[derive(Debug)]
pub(super) struct Verifier {
    /// Without authorities, `prefer` and `require` encrypt and do not ask who the server is.
    authorities: Option<Authorities>,
    provider: Arc<CryptoProvider>,
}

impl Verifier {
    pub(super) fn new(authorities: Option<Authorities>, provider: Arc<CryptoProvider>) -> Self {
        Self { authorities, provider }
    }

    fn web_verifier(&self, authorities: &Authorities) -> Result<Arc<WebPkiServerVerifier>, Error> {
        let mut roots = RootCertStore::empty();
        roots.add_parsable_certificates(authorities.roots.iter().cloned());
        let builder = WebPkiServerVerifier::builder_with_provider(roots.into(), self.provider.clone());
        builder.with_crls(authorities.revocations.clone()).build().map_err(|error| Error::General(error.to_string()))
    }

    /// Follows a certificate in one of the manual's forms up to a root.
    fn verify_chain(
        &self,
        leaf: &Certificate,
        intermediates: &[CertificateDer<'_>],
        authorities: &Authorities,
        now: UnixTime,
    ) -> Result<(), Error> {
        let roots: Vec<_> = authorities.roots.iter().filter_map(|root| parse(root).ok()).collect();
        let intermediates = intermediates.iter().map(parse).collect::<Result<Vec<_>, _>>()?;
        let mut current = leaf;
        for depth in 0..LONGEST_CHAIN {
            check_alone(current, now)?;
            check_not_revoked(current, &authorities.revocations)?;
            if roots.contains(current) {
                return Ok(());
            }
            let issued = |issuer: &&Certificate| may_issue(issuer, depth) && self.is_signed_by(current, issuer);
            current = roots.iter().chain(&intermediates).find(issued).ok_or(CertificateError::UnknownIssuer)?;
        }
        Err(CertificateError::UnknownIssuer.into())
    }

    fn is_signed_by(&self, certificate: &Certificate, issuer: &Certificate) -> bool {
        let (Ok(text), Some(signature)) = (certificate.tbs_certificate.to_der(), certificate.signature.as_bytes())
        else {
            return false;
        };
        let mut algorithms = self.provider.signature_verification_algorithms.all.iter();
        certificate.tbs_certificate.issuer == issuer.tbs_certificate.subject
            && algorithms.any(|&algorithm| {
                is_algorithm(&certificate.signature_algorithm, &algorithm.signature_alg_id())
                    && has_signed(issuer, algorithm, &text, signature)
            })
    }
}

fn parse(certificate: &CertificateDer<'_>) -> Result<Certificate, Error> {
    Certificate::from_der(certificate).map_err(|_| CertificateError::BadEncoding.into())
}

/// rustls gives an algorithm's identifier without its outer sequence.
fn is_algorithm(identifier: &AlgorithmIdentifierOwned, content: &[u8]) -> bool {
    let encoded = identifier.oid.to_der().and_then(|oid| Ok([oid, identifier.parameters.to_der()?].concat()));
    encoded.is_ok_and(|encoded| encoded == content)
}

fn has_signed(
    owner: &Certificate,
    algorithm: &dyn SignatureVerificationAlgorithm,
    text: &[u8],
    signature: &[u8],
) -> bool {
    let key = &owner.tbs_certificate.subject_public_key_info;
    is_algorithm(&key.algorithm, &algorithm.public_key_alg_id())
        && algorithm.verify_signature(key.subject_public_key.raw_bytes(), text, signature).is_ok()
}

/// Whether an authority may stand above this many intermediate certificates.
fn may_issue(issuer: &Certificate, intermediates_below: u8) -> bool {
    let fields = &issuer.tbs_certificate;
    let is_authority = matches!(fields.get::<BasicConstraints>(), Ok(Some((_, constraints)))
        if constraints.ca && constraints.path_len_constraint.is_none_or(|most| intermediates_below <= most));
    let signs_certificates =
        fields.get::<KeyUsage>().is_ok_and(|usage| usage.is_none_or(|(_, usage)| usage.key_cert_sign()));
    is_authority && signs_certificates
}

/// Checks the dates and the purpose, and refuses any restriction that this file does not enforce.
fn check_alone(certificate: &Certificate, now: UnixTime) -> Result<(), CertificateError> {
    let fields = &certificate.tbs_certificate;
    let understood = [BasicConstraints::OID, KeyUsage::OID, ExtendedKeyUsage::OID, SubjectAltName::OID];
    let is_restricted = fields.extensions.iter().flatten().any(|extension| {
        extension.extn_id == NameConstraints::OID || (extension.critical && !understood.contains(&extension.extn_id))
    });
    let purposes = fields.get::<ExtendedKeyUsage>().map_err(|_| CertificateError::BadEncoding)?;
    if now.as_secs() < fields.validity.not_before.to_unix_duration().as_secs() {
        Err(CertificateError::NotValidYet)
    } else if now.as_secs() > fields.validity.not_after.to_unix_duration().as_secs() {
        Err(CertificateError::Expired)
    } else if is_restricted {
        Err(CertificateError::UnhandledCriticalExtension)
    } else if purposes.is_some_and(|(_, purposes)| !purposes.0.contains(&rfc5280::ID_KP_SERVER_AUTH)) {
        Err(CertificateError::InvalidPurpose)
    } else {
        Ok(())
    }
}

fn check_not_revoked(certificate: &Certificate, lists: &[CertificateRevocationListDer<'_>]) -> Result<(), Error> {
    let fields = &certificate.tbs_certificate;
    for list in lists {
        let list =
            CertificateList::from_der(list).map_err(|_| CertificateError::UnknownRevocationStatus)?.tbs_cert_list;
        let mut revoked = list.revoked_certificates.iter().flatten();
        if list.issuer == fields.issuer && revoked.any(|entry| entry.serial_number == fields.serial_number) {
            return Err(CertificateError::Revoked.into());
        }
    }
    Ok(())
}

/// As in libpq, the common name counts only where no alternative name is of the host's kind.
fn names_host(certificate: &Certificate, host: &str) -> bool {
    let fields = &certificate.tbs_certificate;
    let address = host.parse::<IpAddr>().ok();
    let Ok(alternatives) = fields.get::<SubjectAltName>() else { return false };
    let matches = |name: &str| match (name.strip_prefix("*."), host.split_once('.')) {
        (Some(domain), Some((_, rest))) => address.is_none() && domain.eq_ignore_ascii_case(rest),
        _ => name.eq_ignore_ascii_case(host),
    };
    let mut has_own_kind = false;
    for name in alternatives.iter().flat_map(|(_, names)| &names.0) {
        let (is_own_kind, is_match) = match (name, address) {
            (GeneralName::DnsName(name), _) => (address.is_none(), matches(name.as_str())),
            (GeneralName::IpAddress(bytes), Some(IpAddr::V4(address))) => (true, bytes.as_bytes() == address.octets()),
            (GeneralName::IpAddress(bytes), Some(IpAddr::V6(address))) => (true, bytes.as_bytes() == address.octets()),
            _ => (false, false),
        };
        if is_match {
            return true;
        }
        has_own_kind |= is_own_kind;
    }
    let mut attributes = fields.subject.0.iter().flat_map(|part| part.0.iter());
    let common_name = attributes.find(|attribute| attribute.oid == rfc4519::CN);
    !has_own_kind && common_name.is_some_and(|name| str::from_utf8(name.value.value()).is_ok_and(matches))
}

impl ServerCertVerifier for Verifier {
    fn verify_server_cert(
        &self,
        certificate: &CertificateDer<'_>,
        intermediates: &[CertificateDer<'_>],
        host: &ServerName<'_>,
        _: &[u8],
        now: UnixTime,
    ) -> Result<ServerCertVerified, Error> {
        let Some(authorities) = &self.authorities else { return Ok(ServerCertVerified::assertion()) };
        let leaf = parse(certificate)?;
        let is_authority = matches!(leaf.tbs_certificate.get::<BasicConstraints>(), Ok(Some((_, own))) if own.ca);
        if is_authority || leaf.tbs_certificate.version != x509_cert::Version::V3 {
            self.verify_chain(&leaf, intermediates, authorities, now)?;
        } else {
            // webpki looks at the name last, so a fault in the name means that the chain is sound.
            match self.web_verifier(authorities)?.verify_server_cert(certificate, intermediates, host, &[], now) {
                Ok(_)
                | Err(Error::InvalidCertificate(
                    CertificateError::NotValidForName | CertificateError::NotValidForNameContext { .. },
                )) => {}
                Err(error) => return Err(error),
            }
        }
        if authorities.checks_name && !names_host(&leaf, &host.to_str()) {
            return Err(CertificateError::NotValidForName.into());
        }
        Ok(ServerCertVerified::assertion())
    }

    fn verify_tls12_signature(
        &self,
        text: &[u8],
        owner: &CertificateDer<'_>,
        signed: &DigitallySignedStruct,
    ) -> Result<HandshakeSignatureValid, Error> {
        let owner = parse(owner)?;
        let schemes = self.provider.signature_verification_algorithms.mapping.iter();
        let mut algorithms = schemes.filter(|(scheme, _)| *scheme == signed.scheme).flat_map(|(_, list)| *list);
        let is_valid = algorithms.any(|&algorithm| has_signed(&owner, algorithm, text, signed.signature()));
        is_valid.then(HandshakeSignatureValid::assertion).ok_or(CertificateError::BadSignature.into())
    }

    fn verify_tls13_signature(
        &self,
        text: &[u8],
        owner: &CertificateDer<'_>,
        signed: &DigitallySignedStruct,
    ) -> Result<HandshakeSignatureValid, Error> {
        let key = parse(owner)?.tbs_certificate.subject_public_key_info.to_der();
        let key = key.map_err(|_| CertificateError::BadEncoding)?;
        let algorithms = &self.provider.signature_verification_algorithms;
        rustls::crypto::verify_tls13_signature_with_raw_key(text, &key.into(), signed, algorithms)
    }

    fn supported_verify_schemes(&self) -> Vec<SignatureScheme> {
        self.provider.signature_verification_algorithms.supported_schemes()
    }
}
