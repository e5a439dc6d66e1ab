//! An HTTP client that sends exactly what it is told, a wrong Host too.

use std::io::{BufRead, BufReader, Read, Write};
use std::net::TcpStream;

use subcontract_testkit::{TIMEOUT, Value};

#[must_use]
pub struct Call {
    address: String,
    line: String,
    headers: Vec<(String, String)>,
    body: Vec<u8>,
}

/// It hangs up when it is dropped.
pub struct Response {
    pub status: u16,
    headers: Vec<(String, String)>,
    reader: BufReader<TcpStream>,
}

#[derive(Debug, Default)]
pub struct Event {
    pub name: String,
    pub id: Option<String>,
    pub data: Value,
}

impl Call {
    /// Over HTTP/1.0, in which no answer comes in chunks.
    pub fn new(address: &str, method: &str, path: &str) -> Self {
        let line = format!("{method} {path} HTTP/1.0");
        Self { address: address.into(), line, headers: Vec::new(), body: Vec::new() }.header("Host", address)
    }

    pub fn over_http_1_1(self) -> Self {
        Self { line: self.line.replace(" HTTP/1.0", " HTTP/1.1"), ..self }
    }

    pub fn header(mut self, name: &str, value: &str) -> Self {
        self.headers.retain(|(known, _)| known != name);
        self.headers.push((name.into(), value.into()));
        self
    }

    pub fn body(self, body: impl Into<Vec<u8>>) -> Self {
        let body = body.into();
        let length = body.len().to_string();
        Self { body, ..self }.header("Content-Length", &length).header("Content-Type", "application/json")
    }

    /// Sends it, and reads nothing.
    pub fn open(self) -> TcpStream {
        let mut stream = TcpStream::connect(&self.address).unwrap();
        stream.set_read_timeout(Some(TIMEOUT)).unwrap();
        let headers =
            String::from_iter(self.headers.iter().map(|(name, value)| format!("{name}: {value}\r\n")));
        stream
            .write_all(&[format!("{}\r\n{headers}\r\n", self.line).as_bytes(), &self.body].concat())
            .unwrap();
        stream
    }

    pub fn send(self) -> Response {
        let mut reader = BufReader::new(self.open());
        let mut lines = (&mut reader).lines().map(Result::unwrap).take_while(|line| !line.is_empty());
        let status = lines.next().unwrap().split(' ').nth(1).unwrap().parse().unwrap();
        let header = |line: String| {
            line.split_once(':').map(|(name, value)| (name.to_lowercase(), value.trim().into()))
        };
        Response { status, headers: lines.filter_map(header).collect(), reader }
    }
}

impl Response {
    pub fn header(&self, name: &str) -> &str {
        self.headers.iter().find(|(known, _)| known == name).map_or("", |(_, value)| value)
    }

    pub fn bytes(self) -> Vec<u8> {
        let (length, mut bytes) = (self.header("content-length").parse().unwrap_or(u64::MAX), Vec::new());
        self.reader.take(length).read_to_end(&mut bytes).unwrap();
        bytes
    }

    pub fn json(self) -> Value {
        serde_json::from_slice(&self.bytes()).unwrap()
    }

    #[track_caller]
    pub fn ok(self) -> Value {
        let (status, body) = (self.status, self.json());
        assert_eq!(status, 200, "{body}");
        body
    }

    /// Its error holds these words.
    #[track_caller]
    pub fn fails(self, expected: u16, words: &str) -> Value {
        let (status, body) = (self.status, self.json());
        assert!(
            status == expected && body["error"].as_str().is_some_and(|error| error.contains(words)),
            "{status} {body}"
        );
        body
    }

    /// The next message of an MCP stream, whose events have no names.
    #[track_caller]
    pub fn message(&mut self) -> Value {
        let mut lines = (&mut self.reader).lines().map(Result::unwrap);
        lines.find_map(|line| serde_json::from_str(line.strip_prefix("data:")?).ok()).expect("a message")
    }

    /// The first that is wanted, after those that are not.
    #[track_caller]
    pub fn event_with(&mut self, is_wanted: impl FnMut(&Event) -> bool) -> Event {
        self.find(is_wanted).expect("the stream has ended")
    }
}

impl Iterator for Response {
    type Item = Event;

    fn next(&mut self) -> Option<Event> {
        let (mut event, deadline) = (Event::default(), std::time::Instant::now() + TIMEOUT);
        for line in (&mut self.reader).lines().map(Result::unwrap) {
            assert!(std::time::Instant::now() < deadline, "nothing but keep-alives came");
            match line.split_once(": ") {
                Some(("event", name)) => event.name = name.into(),
                Some(("id", id)) => event.id = Some(id.into()),
                Some(("data", data)) => event.data = serde_json::from_str(data).unwrap(),
                _ if line.is_empty() && !event.name.is_empty() => return Some(event),
                _ => {}
            }
        }
        None
    }
}
