//! Where a PostgreSQL store is, and how it is reached.

use std::fmt;
use std::net::IpAddr;
use std::sync::Arc;
use std::time::Duration;

use rustls::pki_types::CertificateDer;
use rustls::pki_types::pem::PemObject;
use rustls::{ClientConfig, RootCertStore};
use rustls_platform_verifier::BuilderVerifierExt;
use subcontract_core::{Context, Environment, Error, Result, text};
use tokio_postgres::config::{Host, SslMode, TargetSessionAttrs};
use tokio_postgres::tls::MakeTlsConnect;
use tokio_postgres::{Client, Config, Socket};
use tokio_postgres_rustls::MakeRustlsConnect;
use url::Url;

const DEFAULT_SCHEMA: &str = "subcontract";
const LONGEST_SCHEMA: usize = 50;
const CONNECT_TIMEOUT: Duration = Duration::from_secs(10);
/// Either end gives up on a machine that has vanished after 25 seconds.
const SESSION_SETTINGS: &str = "SET tcp_keepalives_idle = 10; SET tcp_keepalives_interval = 5;
    SET tcp_keepalives_count = 3; SET tcp_user_timeout = 25000; SET statement_timeout = 0; SET lock_timeout = 0;
    SET jit = off; SET client_min_messages = error";

pub(super) type Connection =
    tokio_postgres::Connection<Socket, <MakeRustlsConnect as MakeTlsConnect<Socket>>::Stream>;

pub(crate) struct Address {
    config: Config,
    tls: MakeRustlsConnect,
    /// Holds only letters, digits and `_`, so it is safe in a statement.
    pub(super) schema: String,
    shown: String,
}

impl Address {
    pub fn new(url: &str, environment: &Environment) -> Result<Self> {
        let bad = || "the store's URL cannot be read";
        let mut url = Url::parse(url.trim()).or_usage(bad)?;
        if !["postgres", "postgresql"].contains(&url.scheme()) {
            return Err(Error::usage("the store's URL must start with postgres://"));
        }
        // These three are ours, or mean more than the client makes of them.
        let own = |name| url.query_pairs().find(|(key, _)| key == name).map(|(_, value)| value.into_owned());
        let [schema, mode, authority] = ["schema", "sslmode", "sslrootcert"].map(own);
        let is_own =
            |pair: &&str| ["schema=", "sslmode=", "sslrootcert="].iter().any(|key| pair.starts_with(key));
        let others =
            Vec::from_iter(url.query().unwrap_or_default().split('&').filter(|pair| !is_own(pair))).join("&");
        url.set_query(Some(others.as_str()).filter(|others| !others.is_empty()));
        let mut config: Config =
            url.as_str().parse().map_err(|error| Error::usage(format!("{}: {}", bad(), cause(&error))))?;
        if let (None, Some(password)) = (config.get_password(), environment.variable("PGPASSWORD")) {
            config.password(password);
        }
        let mode = ssl_mode(mode.as_deref(), config.get_hosts())?;
        config
            .ssl_mode(mode)
            .application_name("subcontract")
            .target_session_attrs(TargetSessionAttrs::ReadWrite);
        config.keepalives_idle(Duration::from_secs(10)).keepalives_interval(Duration::from_secs(5));
        config.keepalives_retries(3).tcp_user_timeout(Duration::from_secs(25));
        url.set_password(None).ok();
        url.set_query(schema.as_ref().map(|schema| format!("schema={schema}")).as_deref());
        let tls = tls(mode, authority.as_deref().filter(|file| *file != "system"))?;
        Ok(Self { config, tls, schema: checked_schema(schema)?, shown: url.into() })
    }

    /// The connection has to be polled.
    pub(super) async fn connect(&self) -> Result<(Client, Connection), Unreachable> {
        let connect = async {
            let (client, mut connection) = self.config.connect(self.tls.clone()).await?;
            let settings = format!("{SESSION_SETTINGS}; SET search_path = \"{}\"", self.schema);
            tokio::select! {
                done = client.batch_execute(&settings) => done?,
                Err(error) = &mut connection => return Err(error),
            }
            Ok((client, connection))
        };
        let failed = |cause: &str| Error::store(format!("cannot reach the store {self}: {cause}"));
        match tokio::time::timeout(CONNECT_TIMEOUT, connect).await {
            Ok(Ok(connected)) => Ok(connected),
            Ok(Err(error)) => {
                let cause = cause(&error);
                // A wrong password or an unknown database.
                let is_refusal = error.code().is_some_and(|code| ["28", "3D"].contains(&&code.code()[..2]));
                let hint = match () {
                    () if is_refusal || cause.contains("password") => {
                        "check the user, the database and PGPASSWORD"
                    }
                    () if cause.contains("TLS") => {
                        "add `?sslrootcert=FILE` to the URL for a private authority, or `?sslmode=disable` on a network that you trust"
                    }
                    () => "check that PostgreSQL is running, and `url` under [store] in config.toml",
                };
                Err(Unreachable { error: failed(&cause).hint(hint), is_refusal })
            }
            Err(_) => Err(Unreachable { error: failed("it does not answer"), is_refusal: false }),
        }
    }

    /// The advisory lock that a transaction holds while it writes.
    pub(super) fn write_lock(&self) -> i64 {
        -i64::from_str_radix(&text::digest(&self.schema)[..15], 16).expect("a digest is hexadecimal")
    }
}

pub(super) struct Unreachable {
    pub error: Error,
    /// Trying again will not help.
    pub is_refusal: bool,
}

impl fmt::Display for Address {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        formatter.write_str(&self.shown)
    }
}

pub(super) fn cause(error: &tokio_postgres::Error) -> String {
    match (error.as_db_error(), std::error::Error::source(error)) {
        (Some(said), _) => said.message().to_owned(),
        (None, Some(source)) => format!("{error}: {source}"),
        (None, None) => error.to_string(),
    }
}

/// TLS always checks the certificate and the name, and is required unless the server is on this machine.
fn ssl_mode(asked: Option<&str>, hosts: &[Host]) -> Result<SslMode> {
    let is_here = |host: &Host| match host {
        Host::Tcp(name) => {
            name == "localhost" || name.parse().is_ok_and(|address: IpAddr| address.is_loopback())
        }
        Host::Unix(_) => true,
    };
    match asked {
        None if hosts.iter().all(is_here) => Ok(SslMode::Disable),
        None | Some("require" | "verify-ca" | "verify-full") => Ok(SslMode::Require),
        Some("disable") => Ok(SslMode::Disable),
        Some("prefer") => Ok(SslMode::Prefer),
        Some(other) => Err(Error::usage(format!("the store's URL has the unknown sslmode `{other}`"))
            .hint("use verify-full, prefer or disable")),
    }
}

fn tls(mode: SslMode, authority: Option<&str>) -> Result<MakeRustlsConnect> {
    let cannot = || "cannot set up TLS for the store";
    #[expect(deprecated, reason = "ring lacks post-quantum key exchange; it is the provider that we build")]
    let builder = ClientConfig::builder_with_provider(Arc::new(rustls::crypto::ring::default_provider()));
    let (builder, mut roots) =
        (builder.with_safe_default_protocol_versions().or_system(cannot)?, RootCertStore::empty());
    if let Some(file) = authority {
        let unreadable = || format!("cannot read the certificates in {file}");
        for certificate in CertificateDer::pem_file_iter(file).or_usage(unreadable)? {
            roots.add(certificate.or_usage(unreadable)?).or_usage(unreadable)?;
        }
    }
    let builder = match (mode, authority) {
        (SslMode::Disable, _) | (_, Some(_)) => builder.with_root_certificates(roots),
        _ => builder.with_platform_verifier().or_system(cannot)?,
    };
    Ok(MakeRustlsConnect::new(builder.with_no_client_auth()))
}

fn checked_schema(name: Option<String>) -> Result<String> {
    let name = name.unwrap_or_else(|| DEFAULT_SCHEMA.to_owned());
    let is_plain =
        name.bytes().all(|byte| byte.is_ascii_lowercase() || byte.is_ascii_digit() || byte == b'_');
    if is_plain && (1..=LONGEST_SCHEMA).contains(&name.len()) {
        return Ok(name);
    }
    Err(Error::usage(format!("`{}` cannot be the store's schema", text::head(&name, 100)))
        .hint(format!("use up to {LONGEST_SCHEMA} small letters, digits and `_`")))
}
