//! Servers on loopback: a scripted one that plays update services and stores, and a real Prometheus.

use std::{
    fs,
    io::{self, BufRead, BufReader, Read, Write},
    net::TcpListener,
    process::Command,
    sync::{Arc, Mutex},
    thread,
};

use plimsoll_sandbox::{Process, Program, eventually};
use rustls::{ServerConfig, ServerConnection, StreamOwned, pki_types::PrivateKeyDer};
use serde_json::{Value, json};
use tempfile::TempDir;

#[derive(Clone)]
pub(crate) enum Reply {
    Body(Vec<u8>),
    Status(u16),
    /// This many megabytes, with no length given in advance.
    Flood(usize),
    /// The connection stays open and silent.
    Hang,
}

impl Reply {
    pub(crate) fn json(value: &Value) -> Self {
        Self::Body(value.to_string().into())
    }
}

type Script = Arc<dyn Fn(&str) -> Reply + Send + Sync>;

pub(crate) struct Server {
    pub(crate) url: String,
    state: Arc<Mutex<(Script, Vec<String>)>>,
}

impl Server {
    pub(crate) fn new(reply: Reply) -> Self {
        Self::start(reply, None)
    }

    /// An HTTPS server, and the certificate by which to trust it.
    pub(crate) fn secure(reply: Reply) -> (Self, String) {
        install_tls_provider();
        let made = rcgen::generate_simple_self_signed(["127.0.0.1".to_owned()]).unwrap();
        let key = PrivateKeyDer::Pkcs8(made.signing_key.serialize_der().into());
        #[expect(deprecated, reason = "the provider has just been installed")]
        let config = ServerConfig::builder().with_no_client_auth();
        let config = config.with_single_cert(vec![made.cert.der().clone()], key);
        (
            Self::start(reply, Some(config.unwrap().into())),
            made.cert.pem(),
        )
    }

    fn start(reply: Reply, tls: Option<Arc<ServerConfig>>) -> Self {
        let scheme = if tls.is_some() { "https" } else { "http" };
        let listener = TcpListener::bind("127.0.0.1:0").unwrap();
        let script: Script = Arc::new(move |_| reply.clone());
        let server = Self {
            url: format!("{scheme}://{}", listener.local_addr().unwrap()),
            state: Arc::new(Mutex::new((script, Vec::new()))),
        };
        let state = server.state.clone();
        thread::spawn(move || {
            for stream in listener.incoming().flatten() {
                let (state, tls) = (state.clone(), tls.clone());
                thread::spawn(move || match tls.map(ServerConnection::new) {
                    Some(tls) => answer(StreamOwned::new(tls.unwrap(), stream), &state),
                    None => answer(stream, &state),
                });
            }
        });
        server
    }

    pub(crate) fn reply(&self, reply: Reply) {
        self.script(move |_| reply.clone());
    }

    /// `script` is given each request's line and headers.
    pub(crate) fn script(&self, script: impl Fn(&str) -> Reply + Send + Sync + 'static) {
        self.state.lock().unwrap().0 = Arc::new(script);
    }

    /// Serves `signatures` as those of `image`, and nothing else.
    pub(crate) fn store(&self, image: &str, signatures: Vec<Reply>) {
        let folder = image.rsplit('@').next().unwrap().replace(':', "=");
        self.script(move |request| {
            let number = request.split_once(&format!("/{folder}/signature-"));
            let index = number.map(|(_, rest)| rest[..1].parse::<usize>().unwrap() - 1);
            (index.and_then(|index| signatures.get(index).cloned())).unwrap_or(Reply::Status(404))
        });
    }

    pub(crate) fn requests(&self) -> Vec<String> {
        self.state.lock().unwrap().1.clone()
    }

    pub(crate) async fn gets_requests(&self, more: usize) {
        let count = self.requests().len() + more;
        let reached = async || (self.requests().len() >= count).then_some(());
        eventually("the server is asked", reached).await;
    }
}

fn answer(mut stream: impl Read + Write, state: &Mutex<(Script, Vec<String>)>) -> io::Result<()> {
    let lines = BufReader::new(&mut stream).lines().map_while(Result::ok);
    let head = Vec::from_iter(lines.take_while(|line| !line.is_empty())).join("\n");
    let script = {
        let mut state = state.lock().unwrap();
        state.1.push(head.clone());
        state.0.clone()
    };
    let start = |status, length: Option<usize>| {
        let length = length.map(|length| format!("Content-Length: {length}\r\n"));
        format!(
            "HTTP/1.1 {status} \r\nConnection: close\r\n{}\r\n",
            length.unwrap_or_default()
        )
    };
    match script(&head) {
        Reply::Body(body) => {
            stream.write_all(&[start(200, Some(body.len())).as_bytes(), &body].concat())
        }
        Reply::Status(status) => stream.write_all(start(status, Some(0)).as_bytes()),
        Reply::Flood(megabytes) => {
            stream.write_all(start(200, None).as_bytes())?;
            let spaces = vec![b' '; 1 << 20];
            (0..megabytes).try_for_each(|_| stream.write_all(&spaces))
        }
        Reply::Hang => io::copy(&mut stream, &mut io::sink()).map(drop),
    }
}

pub(crate) fn install_tls_provider() {
    #[expect(deprecated, reason = "ring is the one provider of the workspace")]
    let _ = rustls::crypto::ring::default_provider().install_default();
}

pub(crate) async fn get(url: &str) -> Option<String> {
    install_tls_provider();
    let client = reqwest::Client::builder().no_proxy().tls_certs_only([]);
    let reply = client.build().unwrap().get(url).send().await.ok()?;
    reply.text().await.ok()
}

pub(crate) struct Prometheus {
    pub(crate) url: String,
    _process: Process,
    _folder: TempDir,
}

impl Prometheus {
    /// Starts one with these recording and alerting rules, and waits until all have been evaluated.
    pub(crate) async fn start(mut rules: Vec<Value>) -> Self {
        let folder = TempDir::new().unwrap();
        rules.push(json!({"record": "evaluated", "expr": "1"}));
        let groups = json!({"groups": [{"name": "test", "interval": "200ms", "rules": rules}]});
        fs::write(folder.path().join("rules.yml"), groups.to_string()).unwrap();
        fs::write(
            folder.path().join("prometheus.yml"),
            "rule_files: [rules.yml]",
        )
        .unwrap();
        let program = Program::Prometheus.locate().await.unwrap();
        // It does not say which port it got, so one is chosen for it.
        let address = TcpListener::bind("127.0.0.1:0")
            .unwrap()
            .local_addr()
            .unwrap();
        let mut command = Command::new(program);
        command.arg(format!("--web.listen-address={address}"));
        let process = Process::spawn(command.current_dir(folder.path()));
        let url = format!("http://{address}");
        let query = format!("{url}/api/v1/query?query=evaluated");
        let evaluated = async || get(&query).await.filter(|reply| reply.contains("__name__"));
        eventually("Prometheus has evaluated its rules", evaluated).await;
        Self {
            url,
            _process: process,
            _folder: folder,
        }
    }
}
