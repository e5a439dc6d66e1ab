//! The policy as a profile for macOS. It is only text, so that every system can test it.

use std::ffi::OsString;
use std::path::PathBuf;

use crate::Policy;

/// Signals stay open: each command is a sandbox of its own, and must be able to stop an earlier one's jobs.
const BASE: &str = r#"(version 1)
(deny default)
(allow process-exec process-fork signal pseudo-tty ipc-posix-sem ipc-posix-shm user-preference-read)
(allow process-info* (target same-sandbox))
(allow sysctl-read)
(deny sysctl-read (sysctl-name-prefix "kern.procargs"))
(allow mach-lookup (global-name "com.apple.system.opendirectoryd.libinfo" "com.apple.bsd.dirhelper"))
(allow file-read*)
(allow file-write* file-ioctl (regex #"^/dev/(null|zero|ptmx|ttys[0-9]+|fd/[0-9]+)$"))
(allow system-socket (socket-domain AF_UNIX))
"#;

/// With name lookup and certificate checks, which system services do.
const NETWORK: &str = r#"(allow system-socket)
(allow network-outbound (remote ip) (literal "/private/var/run/mDNSResponder"))
(allow network-bind network-inbound (local ip))
(allow mach-lookup (global-name "com.apple.SystemConfiguration.configd" "com.apple.SystemConfiguration.DNSConfiguration"))
(allow mach-lookup (global-name "com.apple.networkd" "com.apple.trustd.agent"))
"#;

/// The arguments of `sandbox-exec`, up to the program. Paths go as parameters, so that none needs quoting.
pub fn arguments(policy: &Policy, network: bool) -> Vec<OsString> {
    const HIDE: &str = "deny file-read-data file-write*";
    const READ: &str = "allow file-read-data";
    const WRITE: &str = "allow file-read-data file-write* network-bind network-inbound network-outbound";
    let mut rules: Vec<(&str, &PathBuf)> =
        vec![(if policy.read_only { READ } else { WRITE }, &policy.tree), (WRITE, &policy.temp)];
    for (rule, paths) in [(HIDE, &policy.hidden), (READ, &policy.allow_read), (WRITE, &policy.allow_write)] {
        rules.extend(paths.iter().map(|path| (rule, path)));
    }
    // The last rule that matches wins.
    rules.sort_by_key(|(_, path)| path.components().count());

    let mut profile = String::from(BASE);
    let mut arguments = Vec::new();
    for (number, (rule, path)) in rules.into_iter().enumerate() {
        profile += &format!("({rule} (subpath (param \"PATH{number}\")))\n");
        let mut parameter = OsString::from(format!("-DPATH{number}="));
        parameter.push(path);
        arguments.push(parameter);
    }
    for port in &policy.host_ports {
        profile += &format!("(allow network-outbound (remote tcp \"localhost:{port}\"))\n");
    }
    if network {
        profile += NETWORK;
    }
    arguments.extend(["-p".into(), profile.into(), "--".into()]);
    arguments
}

#[cfg(test)]
mod tests {
    use super::*;

    fn policy() -> Policy {
        Policy {
            tree: "/state/a \"tree\"".into(),
            temp: "/state/temp".into(),
            hidden: vec!["/state/a \"tree\"/.env".into(), "/state".into()],
            allow_read: vec!["/state/objects".into()],
            host_ports: vec![5432],
            ..Policy::default()
        }
    }

    #[test]
    fn deeper_paths_come_later_and_go_as_parameters() {
        let expected = r#"-DPATH0=/state
-DPATH1=/state/a "tree"
-DPATH2=/state/temp
-DPATH3=/state/objects
-DPATH4=/state/a "tree"/.env
-p
BASE
(deny file-read-data file-write* (subpath (param "PATH0")))
(allow file-read-data file-write* network-bind network-inbound network-outbound (subpath (param "PATH1")))
(allow file-read-data file-write* network-bind network-inbound network-outbound (subpath (param "PATH2")))
(allow file-read-data (subpath (param "PATH3")))
(deny file-read-data file-write* (subpath (param "PATH4")))
(allow network-outbound (remote tcp "localhost:5432"))

--"#;
        assert_eq!(arguments(&policy(), false).join("\n".as_ref()), &*expected.replace("BASE\n", BASE));
    }

    #[test]
    fn the_network_and_a_read_only_tree_change_the_profile() {
        let arguments = arguments(&Policy { read_only: true, ..policy() }, true);
        let profile = arguments[arguments.len() - 2].to_str().unwrap();
        assert!(profile.contains("(allow file-read-data (subpath (param \"PATH1\")))"));
        assert!(profile.contains("(allow network-outbound (remote ip)"));
    }
}
