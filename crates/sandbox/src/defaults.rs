//! What commands get from the user's environment and home folder.

use std::collections::BTreeMap;
use std::path::{Path, PathBuf};

/// Whole names only: prefixes such as `CARGO_` and `npm_config_` would let tokens through.
const VARIABLES: &str = "
    PATH HOME USER LOGNAME SHELL LANG LANGUAGE TZ
    LC_ALL LC_COLLATE LC_CTYPE LC_MESSAGES LC_MONETARY LC_NUMERIC LC_TIME
    XDG_CACHE_HOME XDG_CONFIG_HOME XDG_DATA_HOME XDG_DATA_DIRS
    CC CXX CFLAGS CXXFLAGS CPPFLAGS LDFLAGS CPATH LIBRARY_PATH LD_LIBRARY_PATH PKG_CONFIG_PATH
    SDKROOT DEVELOPER_DIR NIX_LD NIX_LD_LIBRARY_PATH LOCALE_ARCHIVE
    CARGO_HOME RUSTUP_HOME RUSTUP_TOOLCHAIN RUSTFLAGS
    GOROOT GOPATH GOMODCACHE GOFLAGS JAVA_HOME ANDROID_HOME DOTNET_ROOT GEM_HOME GEM_PATH RBENV_ROOT
    VIRTUAL_ENV CONDA_PREFIX PYENV_ROOT PYENV_VERSION
    NVM_DIR PNPM_HOME VOLTA_HOME COREPACK_HOME BUN_INSTALL ASDF_DIR ASDF_DATA_DIR MISE_DATA_DIR
    SSL_CERT_FILE SSL_CERT_DIR NODE_EXTRA_CA_CERTS REQUESTS_CA_BUNDLE CURL_CA_BUNDLE NO_PROXY no_proxy";

/// Addresses, which pass only if they hold no user name or password.
const ADDRESSES: &str = "
    HTTP_PROXY HTTPS_PROXY ALL_PROXY http_proxy https_proxy all_proxy
    GOPROXY PIP_INDEX_URL UV_DEFAULT_INDEX NPM_CONFIG_REGISTRY npm_config_registry";

const CREDENTIALS: &str = "
    .ssh .gnupg .password-store .pki .netrc .authinfo .git-credentials .env .envrc
    .aws .azure .oci .kube .docker/config.json .vault-token .terraform.d/credentials.tfrc.json .terraformrc
    .pgpass .my.cnf .s3cfg .boto .databrickscfg .pulumi/credentials.json .fly .wrangler
    .npmrc .yarnrc.yml .pypirc .gem/credentials .cargo/credentials .cargo/credentials.toml
    .m2/settings.xml .m2/settings-security.xml .gradle/gradle.properties .composer/auth.json
    .cache/huggingface/token .cache/huggingface/stored_tokens
    .config/gcloud .config/gh .config/glab-cli .config/hub .config/git/credentials .config/op .config/sops
    .config/rclone .config/doctl .config/containers/auth.json .config/github-copilot .config/pypoetry/auth.toml
    .claude .claude.json .codex .gemini .config/opencode .local/share/opencode/auth.json .pi/agent/auth.json
    .config/anthropic .copilot/config.json .copilot/mcp-config.json .cursor/mcp.json .ollama/id_ed25519
    .bashrc .bash_profile .profile .zshrc .zshenv .zprofile .zsh_sessions .config/fish .config/environment.d
    .bash_history .zsh_history .python_history .node_repl_history .psql_history .mysql_history
    .local/share/fish/fish_history .local/share/keyrings .local/share/kwalletd
    .mozilla .thunderbird .config/google-chrome .config/chromium .config/BraveSoftware
    Library/Keychains Library/Cookies";

/// Browser profiles and other hosts' keys, below `Library/Application Support`.
const MAC_CREDENTIALS: [&str; 5] = ["Google/Chrome", "Chromium", "BraveSoftware", "Firefox", "Claude"];

/// The variables that move one of those places, each with the usual place.
const MOVES: [(&str, &str); 15] = [
    ("XDG_CONFIG_HOME", ".config"),
    ("XDG_DATA_HOME", ".local/share"),
    ("XDG_CACHE_HOME", ".cache"),
    ("CARGO_HOME", ".cargo"),
    ("GNUPGHOME", ".gnupg"),
    ("DOCKER_CONFIG", ".docker"),
    ("GRADLE_USER_HOME", ".gradle"),
    ("HF_HOME", ".cache/huggingface"),
    ("GH_CONFIG_DIR", ".config/gh"),
    ("CLAUDE_CONFIG_DIR", ".claude"),
    ("CODEX_HOME", ".codex"),
    ("NPM_CONFIG_USERCONFIG", ".npmrc"),
    ("KUBECONFIG", ".kube"),
    ("AWS_SHARED_CREDENTIALS_FILE", ".aws"),
    ("GOOGLE_APPLICATION_CREDENTIALS", ".config/gcloud"),
];

/// The variables of `all` that tools need and that hold no keys, and those named in `further`.
pub fn allowed_variables(all: &BTreeMap<String, String>, further: &[String]) -> BTreeMap<String, String> {
    let has_no_password = |name: &&str| all.get(*name).is_some_and(|address| !address.contains('@'));
    VARIABLES
        .split_whitespace()
        .chain(ADDRESSES.split_whitespace().filter(has_no_password))
        .chain(further.iter().map(|name| name.trim()))
        .filter_map(|name| Some((name.to_owned(), all.get(name)?.clone())))
        .collect()
}

/// Where keys are commonly kept: under `home`, and where the user's variables move them to.
/// Shell start-up files and histories count, since keys are exported there.
pub fn credentials(home: &Path, variables: &BTreeMap<String, String>) -> Vec<PathBuf> {
    let usual = || CREDENTIALS.split_whitespace().map(Path::new);
    let mut paths = Vec::from_iter(usual().map(|path| home.join(path)));
    paths.extend(MAC_CREDENTIALS.map(|path| home.join("Library/Application Support").join(path)));
    for (variable, from) in MOVES {
        for to in variables.get(variable).into_iter().flat_map(std::env::split_paths) {
            let moved =
                usual().filter_map(|path| Some(to.iter().chain(path.strip_prefix(from).ok()?).collect()));
            // To hide the home folder itself would hide the toolchains in it.
            paths.extend(moved.filter(|path: &PathBuf| path.is_absolute() && !home.starts_with(path)));
        }
    }
    paths
}
