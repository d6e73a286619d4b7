//! Decides which certificates to trust: those vouched for by the system's roots and a CA file, or
//! else the one with a given fingerprint.

use std::{
    fmt,
    path::Path,
    str::FromStr,
    sync::{Arc, LazyLock},
};

use ring::digest;
use tokio_rustls::rustls::{
    CertificateError, ClientConfig, ConfigBuilder, DigitallySignedStruct, Error, OtherError,
    RootCertStore, SignatureScheme, WantsVerifier,
    client::{
        danger::{HandshakeSignatureValid, ServerCertVerified, ServerCertVerifier},
        verify_server_cert_signed_by_trust_anchor, verify_server_name,
    },
    crypto::{self, WebPkiSupportedAlgorithms},
    pki_types::{CertificateDer, ServerName, UnixTime, pem::PemObject},
    server::ParsedCertificate,
};
use x509_cert::{Certificate, der::Decode};

static SYSTEM_ROOTS: LazyLock<RootCertStore> = LazyLock::new(|| {
    let mut roots = RootCertStore::empty();
    roots.add_parsable_certificates(rustls_native_certs::load_native_certs().certs);
    roots
});

/// The SHA-256 of a certificate.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Fingerprint(Vec<u8>);

impl FromStr for Fingerprint {
    type Err = String;

    /// Parses a fingerprint, also in the form that `openssl x509 -fingerprint -sha256` prints.
    fn from_str(text: &str) -> Result<Self, String> {
        let lower = text.to_lowercase();
        let digits =
            lower.rsplit('=').next().unwrap_or_default().trim().trim_start_matches("sha256:");
        let digits: Option<Vec<_>> =
            digits.chars().filter(|c| !matches!(c, ':' | ' ')).map(|c| c.to_digit(16)).collect();
        let digits = digits.filter(|digits| digits.len() == 64).ok_or_else(|| {
            format!("{text:?} is not a SHA-256 fingerprint. Write its 64 hex digits, with or without colons.")
        })?;
        Ok(Self(digits.chunks(2).map(|pair| (pair[0] * 16 + pair[1]) as u8).collect()))
    }
}

impl fmt::Display for Fingerprint {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(&self.0.iter().map(|byte| format!("{byte:02X}")).collect::<Vec<_>>().join(":"))
    }
}

/// Why a certificate was refused, and which one it was.
#[derive(Clone, Debug, thiserror::Error)]
#[error("{why}")]
pub(crate) struct Distrust {
    pub why: String,
    pub shown: Fingerprint,
}

#[derive(Debug)]
struct Verifier {
    roots: RootCertStore,
    pinned: Option<Fingerprint>,
    algorithms: WebPkiSupportedAlgorithms,
}

impl ServerCertVerifier for Verifier {
    fn verify_server_cert(
        &self,
        certificate: &CertificateDer,
        intermediates: &[CertificateDer],
        name: &ServerName,
        _ocsp: &[u8],
        now: UnixTime,
    ) -> Result<ServerCertVerified, Error> {
        let shown = Fingerprint(digest::digest(&digest::SHA256, certificate).as_ref().to_vec());
        let by_roots = || {
            let parsed = ParsedCertificate::try_from(certificate)?;
            verify_server_cert_signed_by_trust_anchor(
                &parsed,
                &self.roots,
                intermediates,
                now,
                self.algorithms.all,
            )?;
            verify_server_name(&parsed, name)
        };
        let why = match &self.pinned {
            Some(pinned) if *pinned == shown => return Ok(ServerCertVerified::assertion()),
            Some(_) => "it is not the one that is pinned".to_owned(),
            None => match by_roots() {
                Ok(()) => return Ok(ServerCertVerified::assertion()),
                Err(Error::InvalidCertificate(error)) => explain(&error, certificate),
                Err(other) => other.to_string(),
            },
        };
        Err(CertificateError::Other(OtherError(Arc::new(Distrust { why, shown }))).into())
    }

    fn verify_tls12_signature(
        &self,
        message: &[u8],
        certificate: &CertificateDer,
        signed: &DigitallySignedStruct,
    ) -> Result<HandshakeSignatureValid, Error> {
        crypto::verify_tls12_signature(message, certificate, signed, &self.algorithms)
    }

    fn verify_tls13_signature(
        &self,
        message: &[u8],
        certificate: &CertificateDer,
        signed: &DigitallySignedStruct,
    ) -> Result<HandshakeSignatureValid, Error> {
        crypto::verify_tls13_signature(message, certificate, signed, &self.algorithms)
    }

    fn supported_verify_schemes(&self) -> Vec<SignatureScheme> {
        self.algorithms.supported_schemes()
    }
}

/// Why the roots do not vouch for a certificate, in an operator's words.
fn explain(error: &CertificateError, certificate: &CertificateDer) -> String {
    use CertificateError::{BadSignature, UnknownIssuer};
    let is_own_issuer = Certificate::from_der(certificate)
        .is_ok_and(|parsed| parsed.tbs_certificate.issuer == parsed.tbs_certificate.subject);
    match error {
        // The signature is bad if a trusted certificate happens to have the same name.
        UnknownIssuer | BadSignature if is_own_issuer => "it is self-signed",
        _ if error.to_string().contains("CaUsedAsEndEntity") => "it is self-signed",
        UnknownIssuer => "its issuer is unknown",
        BadSignature => "a trusted CA has the name of its issuer, but did not sign it",
        _ => return error.to_string(),
    }
    .to_owned()
}

/// TLS settings for the operator's own server. Fails with what is wrong with the CA file.
pub fn server_tls(
    ca_file: Option<&Path>,
    pinned: Option<Fingerprint>,
) -> Result<ClientConfig, String> {
    let mut roots = SYSTEM_ROOTS.clone();
    if let Some(path) = ca_file {
        let certificates =
            CertificateDer::pem_file_iter(path).and_then(Iterator::collect::<Result<Vec<_>, _>>);
        if roots.add_parsable_certificates(certificates.map_err(|error| error.to_string())?).0 == 0
        {
            return Err("it holds no certificate".to_owned());
        }
    }
    let algorithms = builder().crypto_provider().signature_verification_algorithms;
    let verifier = Arc::new(Verifier { roots, pinned, algorithms });
    Ok(builder().dangerous().with_custom_certificate_verifier(verifier).with_no_client_auth())
}

/// TLS settings that trust the system's roots, for clients of other protocols.
pub fn client_tls() -> ClientConfig {
    builder().with_root_certificates(SYSTEM_ROOTS.clone()).with_no_client_auth()
}

#[expect(deprecated, reason = "ring has no post-quantum key exchange, but builds without cmake")]
#[expect(clippy::expect_used, reason = "it depends on nothing but the features compiled in")]
fn builder() -> ConfigBuilder<ClientConfig, WantsVerifier> {
    ClientConfig::builder_with_provider(crypto::ring::default_provider().into())
        .with_safe_default_protocol_versions()
        .expect("ring supports TLS 1.2 and 1.3")
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_fingerprint_is_read_as_tools_print_it() {
        let plain: Fingerprint = "0a".repeat(32).parse().unwrap();
        for typed in
            [plain.to_string(), format!("sha256 Fingerprint={plain}\n"), format!("SHA256:{plain}")]
        {
            assert_eq!(typed.parse().as_ref(), Ok(&plain));
        }
        assert!("0a".repeat(20).parse::<Fingerprint>().is_err());
    }
}
