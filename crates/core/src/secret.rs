use std::path::Path;

/// The parts of a name that mark an `.env` file as a model to fill in.
const TEMPLATES: [&str; 8] = ["example", "examples", "sample", "template", "tmpl", "tpl", "dist", "schema"];
/// Files that are there only to hold passwords. `.npmrc` is not one: projects keep their settings in it.
const LOGINS: [&str; 5] = [".netrc", ".git-credentials", ".pgpass", ".pypirc", ".dev.vars"];
const SSH_KEYS: [&str; 4] = ["id_rsa", "id_dsa", "id_ecdsa", "id_ed25519"];
const KEY_EXTENSIONS: [&str; 8] = ["key", "pem", "p8", "p12", "pfx", "ppk", "jks", "keystore"];
/// `.pem` holds certificates too, which are public, and which programs need.
const PUBLIC_PEM: [&str; 7] = ["ca", "cacert", "cert", "certs", "chain", "fullchain", "public"];

/// Whether a file's name marks it as an `.env` file, a login or a private key, in any letter case.
/// It is a rule for files: a folder named `.env` is a Python environment.
pub fn is_secret(path: &Path) -> bool {
    let Some(name) = path.file_name() else { return false };
    let name = name.to_string_lossy().to_ascii_lowercase();
    let has_any = |words: &[&str]| name.split(['.', '-', '_']).any(|part| words.contains(&part));
    let extension = name.rsplit_once('.').map(|(_, extension)| extension);
    let is_env = extension == Some("env")
        || name == ".envrc"
        || name.strip_prefix(".env").is_some_and(|rest| rest.starts_with(['.', '-', '_', '~']));
    match extension {
        _ if LOGINS.contains(&&*name) => true,
        _ if is_env => !has_any(&TEMPLATES),
        Some("pem") => name.contains("key") || name.contains("priv") || !has_any(&PUBLIC_PEM),
        Some(extension) if KEY_EXTENSIONS.contains(&extension) => true,
        None | Some("bak" | "old") => SSH_KEYS.iter().any(|key| name.starts_with(key)),
        Some(_) => false,
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn env_files_and_private_keys_are_secret_and_their_lookalikes_are_not() {
        let secret = ".env a/.ENV .env.local .env-prod .env~ prod.env .envrc id_rsa id_ed25519_work \
                      id_rsa.bak tls.key server.pem ca-key.pem store.P12 .netrc a/.pypirc";
        for name in secret.split(' ') {
            assert!(is_secret(Path::new(name)), "{name}");
        }
        let plain = ".env.example .env.local.sample example.env .environment env env.rs .env/bin/python \
                     id_rsa.pub id_rsa_test.go cacert.pem fullchain.pem key.rs .npmrc";
        for name in plain.split(' ') {
            assert!(!is_secret(Path::new(name)), "{name}");
        }
    }
}
