use std::net::{TcpListener, UdpSocket};
use std::os::linux::net::SocketAddrExt;
use std::os::unix::net::{SocketAddr, UnixDatagram, UnixListener};
use std::path::Path;

use subcontract_sandbox::{Command, Shell, Tier};
use tokio::io::{AsyncBufReadExt, AsyncWriteExt, BufReader};

use crate::fixture::{CONFINED, in_tiers, run, skip, succeeds};

/// A shell cannot listen, or use Unix sockets. Most systems that have git have Perl.
const PERL: &str = "/usr/bin/perl";

fn has_perl() -> bool {
    Path::new(PERL).exists() || {
        skip("no Perl");
        false
    }
}

fn server() -> (TcpListener, u16) {
    let listener = TcpListener::bind("127.0.0.1:0").unwrap();
    let port = listener.local_addr().unwrap().port();
    (listener, port)
}

async fn reaches(shell: &Shell, port: u16, network: bool) -> bool {
    let command = Command { network, ..Command::script(&format!(": < /dev/tcp/127.0.0.1/{port}")) };
    shell.output(command, b"").await.unwrap().exit.success()
}

async fn reaches_unix(shell: &Shell, address: &str, network: bool) -> bool {
    let script =
        r"socket(S, AF_UNIX, SOCK_STREAM, 0) && connect(S, pack_sockaddr_un($ARGV[0] =~ s/^@/\0/r)) or die";
    let command = Command { network, ..Command::new(PERL, ["-MSocket", "-e", script, address]) };
    shell.output(command, b"").await.unwrap().exit.success()
}

#[test]
fn the_network_is_closed_but_to_the_commands_that_are_given_it() {
    in_tiers(CONFINED, async |mut fixture| {
        let (_server, port) = server();
        let shell = fixture.start().await;
        for network in [false, true, false] {
            assert_eq!(reaches(&shell, port, network).await, network);
        }
        fixture.policy.network = true;
        assert!(reaches(&fixture.start().await, port, false).await);
    });
}

#[test]
fn no_datagram_gets_out_even_on_a_host_port() {
    in_tiers(CONFINED, async |mut fixture| {
        let server = UdpSocket::bind("127.0.0.1:0").unwrap();
        let port = server.local_addr().unwrap().port();
        for host_ports in [vec![], vec![port]] {
            fixture.policy.host_ports = host_ports;
            let shell = fixture.start().await;
            for (word, network) in [("leaked", false), ("allowed", true)] {
                let script = format!("printf {word} > /dev/udp/127.0.0.1/{port}");
                shell.output(Command { network, ..Command::script(&script) }, b"").await.unwrap();
            }
            let mut first = [0; 7];
            server.recv(&mut first).unwrap();
            assert_eq!(&first, b"allowed");
        }
    });
}

#[test]
fn host_ports_are_reached_and_no_others() {
    in_tiers(CONFINED, async |mut fixture| {
        let ((service, port), (_other, other_port)) = (server(), server());
        fixture.policy.host_ports = vec![port, port];
        let shell = fixture.start().await;
        service.set_nonblocking(true).unwrap();
        let service = tokio::net::TcpListener::from_std(service).unwrap();
        tokio::spawn(async move {
            let mut connection = BufReader::new(service.accept().await.unwrap().0);
            let mut line = String::new();
            connection.read_line(&mut line).await.unwrap();
            connection.write_all(line.to_uppercase().as_bytes()).await.unwrap();
        });
        assert_eq!(
            run(&shell, &format!("exec 3<> /dev/tcp/127.0.0.1/{port}; echo hi >&3; cat <&3")).await,
            "HI\n"
        );
        assert!(!reaches(&shell, other_port, false).await);
        run(&shell, "mkdir a b; : > a/file; ln a/file b/file").await;
    });
}

#[test]
fn each_shell_has_a_loopback_of_its_own() {
    if !has_perl() {
        return;
    }
    in_tiers(&[Tier::Mounts], async |fixture| {
        // Taken on the host, and so free only on another loopback.
        let (_taken, port) = server();
        let listen = format!(
            "$s = IO::Socket::INET->new(LocalAddr => '127.0.0.1:{port}', Listen => 9) or die; $| = 1; print qq(up\\n); sleep"
        );
        let (shell, sibling) = (fixture.start().await, fixture.start().await);
        let mut listener =
            shell.spawn(Command::new(PERL, ["-MIO::Socket::INET", "-e", &listen])).await.unwrap();
        let said = BufReader::new(listener.stdout.take().unwrap()).lines().next_line().await.unwrap();
        assert_eq!(said.as_deref(), Some("up"));
        assert!(reaches(&shell, port, false).await);
        assert!(!reaches(&sibling, port, false).await);
    });
}

#[test]
fn the_hosts_unix_sockets_are_out_of_reach_even_with_the_network() {
    if !has_perl() {
        return;
    }
    in_tiers(CONFINED, async |mut fixture| {
        let [file, allowed, datagram] =
            ["outside/a socket", "outside/allowed", "outside/datagram"].map(|name| fixture.path(name));
        let (file, allowed) = (file.to_str().unwrap(), allowed.to_str().unwrap());
        let name = SocketAddr::from_abstract_name(file).unwrap();
        let _servers =
            [UnixListener::bind(file), UnixListener::bind(allowed), UnixListener::bind_addr(&name)]
                .map(Result::unwrap);
        let _receiver = UnixDatagram::bind(&datagram).unwrap();
        fixture.policy.allow_write.push(allowed.into());
        let shell = fixture.start().await;
        let send = format!(
            "{PERL} -MSocket -e 'socketpair(A, B, AF_UNIX, SOCK_DGRAM, 0) && send(A, 1, 0, pack_sockaddr_un(shift)) or die' {datagram:?}"
        );
        assert!(!succeeds(&shell, &send).await);
        for address in [file, &format!("@{file}")] {
            for network in [false, true] {
                assert!(!reaches_unix(&shell, address, network).await, "{address}, network {network}");
            }
        }
        if !fixture.admits("cannot use Unix sockets") {
            assert!(reaches_unix(&shell, allowed, false).await);
            let own = "$s = IO::Socket::UNIX->new(Local => q(own), Listen => 1); IO::Socket::UNIX->new(q(own)) or die";
            run(&shell, &format!("{PERL} -MIO::Socket::UNIX -e '{own}'")).await;
        }

        // The same clients do get through when nothing stops them.
        fixture.tier = Tier::None;
        let unconfined = fixture.start().await;
        assert!(
            reaches_unix(&unconfined, file, false).await
                && reaches_unix(&unconfined, &format!("@{file}"), false).await
        );
        run(&unconfined, &send).await;
    });
}
