//! Downloads from a hub on loopback.

use std::collections::HashMap;
use std::sync::{Arc, Mutex};

use tempfile::TempDir;
use tokio::io::{AsyncBufReadExt, AsyncWriteExt, BufReader};
use tokio::net::TcpListener;

use super::*;

const ONNX: &str = "onnx/model.onnx";

#[derive(Default)]
struct Served {
    /// Each file's stated length and its bytes.
    files: HashMap<&'static str, (u64, &'static str)>,
    asked: Vec<String>,
}

struct Setup {
    hub: Hub,
    served: Arc<Mutex<Served>>,
    _cache: TempDir,
}

impl Setup {
    async fn with(files: &[(&'static str, u64, &'static str)]) -> Self {
        let files = files.iter().map(|&(name, length, text)| (name, (length, text))).collect();
        let served = Arc::new(Mutex::new(Served { files, ..Served::default() }));
        let listener = TcpListener::bind("127.0.0.1:0").await.unwrap();
        let endpoint = format!("http://user:hunter2@{}", listener.local_addr().unwrap());
        tokio::spawn(serve(listener, served.clone()));
        let cache = TempDir::new().unwrap();
        Self { hub: Hub { endpoint, cache: cache.path().to_owned() }, served, _cache: cache }
    }

    async fn fetch(&self) -> Result<PathBuf, HubError> {
        self.hub.fetch(&name(), Progress::Log).await
    }

    fn times_asked(&self, file: &str) -> usize {
        self.served.lock().unwrap().asked.iter().filter(|asked| *asked == file).count()
    }
}

fn name() -> ModelName {
    ModelName::new("acme/small-v1.5").unwrap()
}

async fn serve(listener: TcpListener, served: Arc<Mutex<Served>>) {
    while let Ok((mut stream, _)) = listener.accept().await {
        let mut lines = BufReader::new(&mut stream).lines();
        let request = lines.next_line().await.unwrap().unwrap();
        while lines.next_line().await.unwrap().is_some_and(|line| !line.is_empty()) {}
        let path = request.split(' ').nth(1).unwrap();
        let file = path.strip_prefix("/acme/small-v1.5/resolve/main/").unwrap();
        served.lock().unwrap().asked.push(file.to_owned());
        let found = served.lock().unwrap().files.get(file).copied();
        let (status, (length, text)) = found.map_or((404, (0, "")), |found| (200, found));
        let response = format!("HTTP/1.1 {status} \r\ncontent-length: {length}\r\n\r\n{text}");
        stream.write_all(response.as_bytes()).await.unwrap();
    }
}

#[tokio::test]
async fn two_that_fetch_a_model_at_once_download_it_once() {
    let setup = Setup::with(&[(TOKENIZER, 2, "{}"), (ONNX, 7, "weights")]).await;
    let (first, second) = tokio::join!(setup.fetch(), setup.fetch());
    assert_eq!(fs::read_to_string(first.unwrap().join(ONNX)).unwrap(), "weights");
    assert_eq!(second.ok(), setup.hub.cached(&name()));
    assert_eq!([ONNX, SETTINGS[0]].map(|file| setup.times_asked(file)), [1, 1]);
}

#[tokio::test]
async fn a_download_that_breaks_off_is_not_used_and_the_next_keeps_its_whole_files() {
    let setup = Setup::with(&[(TOKENIZER, 2, "{}"), (ONNX, 7, "wei")]).await;
    let error = setup.fetch().await.unwrap_err().to_string();
    assert!(error.contains("cannot download its onnx/model.onnx"), "{error}");
    assert!(!error.contains("hunter2"), "{error}");
    assert_eq!(setup.hub.cached(&name()), None);

    setup.served.lock().unwrap().files.insert(ONNX, (7, "weights"));
    assert_eq!(fs::read_to_string(setup.fetch().await.unwrap().join(ONNX)).unwrap(), "weights");
    assert_eq!(setup.times_asked(TOKENIZER), 1);
}

#[tokio::test]
async fn a_wrong_name_a_model_with_no_onnx_file_and_one_too_large_are_told_apart() {
    let error = async |files| Setup::with(files).await.fetch().await.unwrap_err().to_string();
    assert!(error(&[]).await.contains("no public model"));
    assert!(error(&[(TOKENIZER, 2, "{}")]).await.contains("it has no ONNX file"));
    let huge = [(TOKENIZER, 2, "{}"), (ONNX, MAX_WEIGHTS + 1, "wei")];
    assert!(error(&huge).await.contains("over the limit of 2000 MB"));
}

#[test]
fn a_name_cannot_lead_out_of_the_cache() {
    for text in ["minilm", "../minilm", "acme/..", "/acme/minilm", "acme/a/b", "acme/a?b", "~/a"] {
        assert_eq!(ModelName::new(text), None, "{text}");
    }
}
