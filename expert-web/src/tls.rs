//! The certificate with which the console serves HTTPS.

use std::{path::Path, sync::Arc};

use tokio_rustls::rustls::{
    ServerConfig,
    pki_types::{CertificateDer, PrivateKeyDer, pem::PemObject},
};

/// Loads a certificate chain and its key. The error is a message for the operator.
pub fn certificate(chain: &Path, key: &Path) -> Result<Arc<ServerConfig>, String> {
    let certificates =
        CertificateDer::pem_file_iter(chain).and_then(Iterator::collect::<Result<Vec<_>, _>>);
    let certificates = certificates.map_err(|error| {
        format!("cannot read the certificates in {}: {error}. Name a PEM file.", chain.display())
    })?;
    let key = PrivateKeyDer::from_pem_file(key).map_err(|_| format!("cannot read a private key from {}. Name its PEM file in `key_file`, with no passphrase.", key.display()))?;
    let config =
        ServerConfig::builder_with_provider(handraise_xmpp::client_tls().crypto_provider().clone())
            .with_safe_default_protocol_versions()
            .and_then(|builder| builder.with_no_client_auth().with_single_cert(certificates, key));
    config.map(Arc::new).map_err(|error| format!("the certificate in {} cannot be used with that key: {error}. Name a pair that belong together.", chain.display()))
}
