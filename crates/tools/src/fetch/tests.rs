//! The gate is tested with no connection. Pages come from a server that the test starts, through a
//! gate that is open to loopback alone.

use serde_json::json;
use tokio::io::{AsyncBufReadExt, AsyncWriteExt, BufReader};
use tokio::net::TcpListener;

use super::*;

const GATE: Gate = Gate(address::is_public);

#[test]
fn every_spelling_of_a_local_address_is_denied_also_as_a_redirect() {
    let page = Url::parse("https://example.com/a").unwrap();
    let hosts = "127.0.0.1 127.1 0x7f.1 2130706433 0177.0.0.1 0 [::1] [::ffff:127.0.0.1] 10.0.0.1:8080 \
                 example.com@192.168.0.1 127.0.0.1. %31%30.0.0.1";
    for host in hosts.split(' ') {
        assert!(GATE.admit(None, &format!("http://{host}/")).unwrap_err().denied, "{host}");
        assert!(GATE.admit(Some(&page), &format!("//{host}/")).unwrap_err().denied, "{host}");
    }
    assert_eq!(GATE.admit(Some(&page), "b?c").unwrap().as_str(), "https://example.com/b?c");
    for link in ["file:///a", "ftp://example.com", "example.com", ""] {
        assert!(GATE.admit(None, link).unwrap_err().text.contains("https://"), "{link}");
    }
}

#[test]
fn a_name_with_any_private_address_is_denied() {
    let [public, private] = ["11.0.0.1:0", "10.0.0.1:0"].map(|address| address.parse().unwrap());
    assert_eq!(GATE.admit_all(vec![public]).unwrap().collect::<Vec<_>>(), [public]);
    assert!(GATE.admit_all(vec![public, private]).is_err());
}

/// Answers each request with what `respond` gives for its path: a status with headers, and a body.
async fn serve(respond: fn(&str) -> (&'static str, Vec<u8>)) -> u16 {
    let listener = TcpListener::bind("127.0.0.1:0").await.unwrap();
    let port = listener.local_addr().unwrap().port();
    tokio::spawn(async move {
        loop {
            let mut stream = BufReader::new(listener.accept().await.unwrap().0);
            let mut request = String::new();
            while stream.read_line(&mut request).await.unwrap() > 2 {}
            let (head, body) = respond(request.split(' ').nth(1).unwrap());
            let head = format!("HTTP/1.1 {head}\r\ncontent-length: {}\r\n\r\n", body.len());
            // A client that has had enough hangs up.
            let _ = stream.write_all(&[head.as_bytes(), &body].concat()).await;
        }
    });
    port
}

async fn get(port: u16, path: &str, offset: usize) -> ToolResult {
    let fetcher = Fetcher::new(Gate(|address| address.is_loopback())).unwrap();
    let url = format!("http://127.0.0.1:{port}{path}");
    answer(fetcher.fetch(&json!({"url": url, "offset": offset}).to_string(), 100).await)
}

#[tokio::test]
async fn the_client_resolves_names_through_the_gate() {
    let port = serve(|_| ("200 OK", b"reached".into())).await;
    let json = json!({"url": format!("http://localhost:{port}/")}).to_string();
    let result = fetch(&json, 1000).await;
    assert!(result.denied && result.text.contains("local or private"), "{result:?}");
}

#[tokio::test]
async fn a_page_is_followed_decoded_and_given_as_text() {
    let port = serve(|path| match path {
        "/" => ("302 Found\r\nlocation: /page", Vec::new()),
        _ => (
            "200 OK\r\ncontent-type: text/html; charset=ISO-8859-1",
            b"<script>run()</script><style>p{}</style><h1>Caf\xe9</h1><p>a &amp; b</p>".into(),
        ),
    })
    .await;
    assert_eq!(get(port, "/", 0).await, ToolResult::ok("# Café\n\na & b\n"));
}

#[tokio::test]
async fn a_long_page_says_how_to_get_the_rest() {
    let port = serve(|_| ("200 OK", format!("{}end", "é".repeat(50)).into())).await;
    assert!(get(port, "/", 0).await.text.ends_with("[3 more bytes: fetch with offset 100 gives them]"));
    assert_eq!(get(port, "/", 100).await.text, "end");
}

#[tokio::test]
async fn what_is_not_a_page_is_a_failure_that_says_why() {
    let port = serve(|path| match path {
        "/loop" => ("301 Moved\r\nlocation: /loop", Vec::new()),
        "/file" => ("302 Found\r\nlocation: file:///a", Vec::new()),
        "/huge" => ("200 OK", vec![b'a'; BODY_BYTES + 1]),
        "/binary" => ("200 OK", vec![0; 10]),
        _ => ("404 Not Found", Vec::new()),
    })
    .await;
    let cases = [
        ("/loop", "redirects"),
        ("/file", "http://"),
        ("/huge", "limit"),
        ("/binary", "not text"),
        ("/", "404"),
    ];
    for (path, why) in cases {
        let result = get(port, path, 0).await;
        assert!(result.failed && result.text.contains(why), "{result:?}");
    }
}

#[test]
fn a_page_that_would_swell_when_rendered_is_refused() {
    let page = |depth, lines| {
        let html = format!("{}{}", "<blockquote>".repeat(depth), "a<br>".repeat(lines));
        page::to_text("text/html", html.as_bytes())
    };
    assert_eq!(page(2, 1).unwrap(), "> > a\n");
    for (depth, lines) in [(600, 1), (400, 10_000)] {
        assert!(page(depth, lines).unwrap_err().contains("nested too deeply"));
    }
}
