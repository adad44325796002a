//! tokio-rustls.

use std::sync::Arc;

use tokio::io::{AsyncReadExt, AsyncWriteExt, copy, split};
use tokio_rustls::rustls::crypto::ring;
use tokio_rustls::rustls::pki_types::PrivateKeyDer;
use tokio_rustls::rustls::{ClientConfig, RootCertStore, ServerConfig};
use tokio_rustls::{TlsAcceptor, TlsConnector};

use crate::{connection, on_every_flavour, payload};

/// A server with a new certificate, and a client that trusts it.
fn peers() -> (TlsAcceptor, TlsConnector) {
    let identity = rcgen::generate_simple_self_signed(["localhost".into()]).unwrap();
    let key = PrivateKeyDer::Pkcs8(identity.signing_key.serialize_der().into());
    let mut roots = RootCertStore::empty();
    roots.add(identity.cert.der().clone()).unwrap();
    #[allow(deprecated, reason = "it has no post-quantum algorithms, but builds in seconds")]
    let provider = Arc::new(ring::default_provider());
    let server = ServerConfig::builder_with_provider(provider.clone());
    let server = server.with_safe_default_protocol_versions().unwrap().with_no_client_auth();
    let server = server.with_single_cert(vec![identity.cert.into()], key).unwrap();
    let client = ClientConfig::builder_with_provider(provider);
    let client = client.with_safe_default_protocol_versions().unwrap();
    let client = client.with_root_certificates(roots).with_no_client_auth();
    (Arc::new(server).into(), Arc::new(client).into())
}

#[test]
fn two_tasks_write_and_read_one_session_to_its_clean_end() {
    on_every_flavour(|| async {
        let ((acceptor, connector), (near, far)) = (peers(), connection().await);
        let echo = tokio::spawn(async move {
            let (mut reader, mut writer) = split(acceptor.accept(far).await?);
            copy(&mut reader, &mut writer).await?;
            writer.shutdown().await
        });
        let session = connector.connect("localhost".try_into().unwrap(), near).await.unwrap();
        let (mut reader, mut writer) = split(session);
        let write = tokio::spawn(async move {
            writer.write_all(&payload(8 << 20)).await?;
            writer.shutdown().await
        });
        let mut echoed = Vec::new();
        reader.read_to_end(&mut echoed).await.unwrap();
        assert!(echoed == payload(8 << 20));
        write.await.unwrap().unwrap();
        echo.await.unwrap().unwrap();
    });
}
