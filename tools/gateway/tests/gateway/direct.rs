//! Direct mode, as bytes. `sdks/java` drives it with a real client.

use std::collections::BTreeMap;
use std::io::{Read, Write};
use std::net::TcpStream;
use std::sync::Arc;
use std::time::Duration;

use bytes::Buf;
use lumbung_gateway::{Certificate, Limits};
use serde_json::{Value, json};
use tempfile::TempDir;
use tokio_rustls::rustls::pki_types::CertificateDer;
use tokio_rustls::rustls::pki_types::pem::PemObject;
use tokio_rustls::rustls::{ClientConfig, ClientConnection, RootCertStore, StreamOwned};

use crate::client::{Answer, Request, connect};
use crate::server::{SACKS, Server, sack};

const CREATE: u16 = 0x01;
const READ: u16 = 0x03;
const SESSION_TOKEN: u16 = 0x05;
const CONTAINER_RID: u16 = 0x35;
const SUB_STATUS: u16 = 0x1c;

type Stream = StreamOwned<ClientConnection, TcpStream>;

struct Direct {
    server: Server,
    config: Arc<ClientConfig>,
    _dir: TempDir,
}

#[derive(Debug)]
struct Response {
    status: u32,
    tokens: BTreeMap<u16, Vec<u8>>,
    payload: Vec<u8>,
}

/// A request to the sack `id` of the village `east`.
struct Frame(Vec<u8>, Option<Vec<u8>>);

impl Direct {
    fn start() -> Self {
        Self::limited(Limits::default())
    }

    fn limited(limits: Limits) -> Self {
        let dir = TempDir::new().unwrap();
        let certificate = Certificate::load_or_create(dir.path()).unwrap();
        let mut roots = RootCertStore::empty();
        (roots.add(CertificateDer::from_pem_file(certificate.path()).unwrap())).unwrap();
        #[expect(deprecated, reason = "the gateway's provider is the only one built")]
        let config = ClientConfig::builder()
            .with_root_certificates(roots)
            .with_no_client_auth();
        Self {
            server: Server::start_with(|gateway| gateway.tls(certificate).limits(limits)),
            config: Arc::new(config),
            _dir: dir,
        }
    }

    fn secure(&self) -> Stream {
        let session = ClientConnection::new(self.config.clone(), "localhost".try_into().unwrap());
        StreamOwned::new(session.unwrap(), connect(self.server.address).unwrap())
    }

    fn https(&self, request: &Request) -> Answer {
        let mut stream = self.secure();
        stream.write_all(&request.to_bytes()).unwrap();
        Answer::read(stream).unwrap()
    }

    fn greet(&self) -> Stream {
        let mut stream = self.secure();
        let welcome = Frame(vec![0; 20], None).gets(&mut stream, 200);
        assert_eq!(welcome.tokens[&0x02], b"Lumbung");
        stream
    }

    fn create(&self, id: &str) -> Frame {
        Frame::new(CREATE, &self.server.create(id)).payload(sack(id).to_string())
    }

    fn read(&self, id: &str) -> Frame {
        Frame::new(READ, &self.server.item("GET", id)).text(0x17, id)
    }
}

impl Frame {
    fn new(operation: u16, signed: &Request) -> Self {
        let start = [
            &[3, 0],
            &operation.to_le_bytes()[..],
            &[9; 16],
            b"\x4d\0\x02\x07\0\0\0",
        ];
        Self(start.concat(), None)
            .text(0x01, &signed.headers["authorization"])
            .text(0x03, &signed.headers["x-ms-date"])
            .text(0x15, "farm")
            .text(0x16, "sacks")
            .text(0x2b, r#"["east"]"#)
    }

    fn text(mut self, id: u16, text: &str) -> Self {
        let length = u16::try_from(text.len()).unwrap().to_le_bytes();
        (self.0).extend([&id.to_le_bytes()[..], &[8], &length, text.as_bytes()].concat());
        self
    }

    fn payload(self, payload: impl Into<Vec<u8>>) -> Self {
        Self(
            [&self.0[..], b"\x02\0\0\x01"].concat(),
            Some(payload.into()),
        )
    }

    fn to_bytes(&self) -> Vec<u8> {
        let length = |bytes: usize| u32::try_from(bytes).unwrap().to_le_bytes();
        let mut bytes = [&length(self.0.len() + 4)[..], &self.0].concat();
        if let Some(payload) = &self.1 {
            bytes.extend(length(payload.len()).iter().chain(payload));
        }
        bytes
    }

    #[track_caller]
    fn gets(&self, stream: &mut Stream, status: u32) -> Response {
        stream.write_all(&self.to_bytes()).unwrap();
        let response = Response::read(stream);
        assert_eq!(
            response.status,
            status,
            "{}",
            String::from_utf8_lossy(&response.payload)
        );
        response
    }
}

impl Response {
    fn read(stream: &mut Stream) -> Self {
        let mut part = |own_bytes: usize| {
            let mut length = [0; 4];
            stream.read_exact(&mut length).unwrap();
            let mut bytes = vec![0; u32::from_le_bytes(length) as usize - own_bytes];
            stream.read_exact(&mut bytes).unwrap();
            bytes
        };
        let head = part(4);
        let (status, mut rest, mut tokens) =
            ((&head[..]).get_u32_le(), &head[20..], BTreeMap::new());
        while rest.has_remaining() {
            let id = rest.get_u16_le();
            let length = match rest.get_u8() {
                0x00 => 1,
                0x02 => 4,
                0x05 | 0x0e => 8,
                0x07 => rest.get_u8().into(),
                0x08 => rest.get_u16_le().into(),
                other => panic!("the type {other}"),
            };
            tokens.insert(id, rest.copy_to_bytes(length).to_vec());
        }
        let payload = if tokens[&0x00] == [1] {
            part(0)
        } else {
            Vec::new()
        };
        Self {
            status,
            tokens,
            payload,
        }
    }

    fn json(&self) -> Value {
        serde_json::from_slice(&self.payload).unwrap()
    }
}

fn assert_closes(mut stream: Stream) {
    assert_eq!(stream.read(&mut [0]).unwrap(), 0);
}

#[test]
fn addresses_lead_back_to_the_port_that_was_called() {
    let direct = Direct::start();
    let feed = direct
        .server
        .request(&format!("GET {SACKS}/docs"))
        .header("host", "mill:7");
    let addresses = |ids| direct.https(&feed.clone().resolving(ids)).json()["Addresss"].clone();
    assert_eq!(
        addresses("0,5")[0],
        json!({"partitionKeyRangeId": "0", "isPrimary": true, "protocol": "rntbd",
            "physcialUri": "rntbd://mill:7/partitions/0/replicas/primary/"})
    );
    assert_eq!(addresses("5"), json!([]));
    let local = direct.https(&feed.clone().header("host", "localhost:7").resolving("0"));
    local.says("rntbd://127.0.0.1:7/");
    let unsigned = feed.resolving("0").header("authorization", "");
    assert_eq!(direct.https(&unsigned).status, 401);
}

#[test]
fn both_framings_see_one_item() {
    let direct = Direct::start();
    let stream = &mut direct.greet();
    let created = direct.create("rice").gets(stream, 201);
    assert_eq!(created.tokens[&0x35], [7, 0, 0, 0]);
    assert_eq!(created.tokens[&0x17], b"dbs/farm/colls/sacks");
    let read = direct.https(&direct.server.item("GET", "rice"));
    assert_eq!(read.json(), created.json());
    assert_eq!(read.headers["etag"].as_bytes(), created.tokens[&0x04]);
    assert_eq!(
        direct.read("rice").gets(stream, 200).tokens[&0x15],
        1_f64.to_le_bytes()
    );
    direct
        .read("rice")
        .text(0x08, &read.headers["etag"])
        .gets(stream, 304);
    direct.read("oats").gets(stream, 404);
}

#[test]
fn many_requests_share_a_connection() {
    let direct = Direct::start();
    let stream = &mut direct.greet();
    let creates = (0..300).flat_map(|id| direct.create(&id.to_string()).to_bytes());
    stream.write_all(&Vec::from_iter(creates)).unwrap();
    assert!((0..300).all(|_| Response::read(stream).status == 201));
}

#[test]
fn a_signature_covers_only_what_it_names() {
    let direct = Direct::start();
    let stream = &mut direct.greet();
    let for_rice = direct.server.item("GET", "rice");
    Frame::new(READ, &for_rice)
        .text(0x17, "oats")
        .gets(stream, 401);
    Frame::new(0x05, &for_rice)
        .text(0x17, "rice")
        .gets(stream, 401);
    Frame::new(CREATE, &for_rice)
        .payload(sack("rice").to_string())
        .gets(stream, 401);
    direct.read("rice/x").gets(stream, 400);
    direct.read("rice").gets(stream, 404);
}

#[test]
fn a_refusal_is_never_behind_the_session() {
    let direct = Direct::start();
    let stale = direct.read("rice").text(CONTAINER_RID, "AAAAAAAAAAA=");
    let gone = stale
        .text(SESSION_TOKEN, "0:-1#90#1=4")
        .gets(&mut direct.greet(), 410);
    assert_eq!(gone.tokens[&SUB_STATUS], 1000_u32.to_le_bytes());
    assert_eq!(gone.tokens[&0x13], 90_u64.to_le_bytes());
    assert_eq!(gone.tokens[&0x3e], b"-1#90");
}

#[test]
fn a_refused_payload_leaves_the_connection_usable() {
    let mut limits = Limits::default();
    limits.bodies_bytes_max = 1000;
    let direct = Direct::limited(limits);
    let stream = &mut direct.greet();
    let create = || Frame::new(CREATE, &direct.server.create("rice"));
    create().payload(vec![b' '; 3 << 20]).gets(stream, 413);
    create().payload(vec![b' '; 2000]).gets(stream, 429);
    Frame::new(0x0e, &direct.server.create("rice"))
        .payload("{}")
        .gets(stream, 400);
    direct.create("rice").gets(stream, 201);
}

#[test]
fn a_frame_that_cannot_be_followed_closes_after_those_before_it() {
    let direct = Direct::start();
    let unknown_type = Frame([&[3, 0, 3, 0][..], &[0; 16], b"\0\0\x63"].concat(), None);
    for (id, bad) in [
        ("a", unknown_type.to_bytes()),
        ("b", vec![0, 0, 2, 0]),
        ("c", vec![0; 4]),
    ] {
        let mut stream = direct.greet();
        stream
            .write_all(&[direct.create(id).to_bytes(), bad].concat())
            .unwrap();
        assert_eq!(Response::read(&mut stream).status, 201);
        assert_closes(stream);
    }
}

#[test]
fn a_slow_payload_and_an_idle_connection_are_ended() {
    let mut limits = Limits::default();
    (limits.transfer_timeout, limits.idle_timeout) =
        (Duration::from_secs(1), Duration::from_secs(1));
    let direct = Direct::limited(limits);
    let (idle, mut slow) = (direct.greet(), direct.greet());
    slow.write_all(direct.create("rice").to_bytes().split_last().unwrap().1)
        .unwrap();
    assert_eq!(Response::read(&mut slow).status, 408);
    assert_closes(slow);
    assert_closes(idle);
}

#[test]
fn the_certificate_is_served_without_its_key() {
    let dir = TempDir::new().unwrap();
    let made = Certificate::load_or_create(dir.path()).unwrap();
    let read = |name| std::fs::read(dir.path().join(name)).unwrap();
    let both = dir.path().join("both.pem");
    std::fs::write(
        &both,
        [read("certificate.key"), read("certificate.pem")].concat(),
    )
    .unwrap();
    let pem = Certificate::load(&both, &both).unwrap().to_pem();
    assert!(pem == made.to_pem() && !pem.contains("PRIVATE"));

    let direct = Direct::start();
    let request = direct.server.request("GET /_explorer/emulator.pem");
    direct
        .https(&request.header("authorization", ""))
        .says("BEGIN CERTIFICATE");
}
