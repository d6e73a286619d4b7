//! A user's screenshot, from an upload host to the model and the console, until it is erased.

use std::sync::{Arc, Mutex};

use axum::body::Body;
use axum::http::{HeaderMap, StatusCode, Uri};
use axum::response::{IntoResponse, Redirect, Response};
use base64::{Engine, engine::general_purpose::STANDARD};
use fantoccini::key::Key;
use serde_json::json;
use tokio::net::TcpListener;
use tokio_util::task::AbortOnDropHandle;

use super::Desk;
use crate::harness::*;

/// A screenshot 1360 pixels wide, which takes many pieces.
const SCREENSHOT: &[u8] = include_bytes!("../../../docs/pictures/lead.png");

struct UploadHost {
    url: String,
    /// The path and the headers of each request.
    requests: Arc<Mutex<Vec<(String, HeaderMap)>>>,
    _server: AbortOnDropHandle<std::io::Result<()>>,
}

impl UploadHost {
    async fn start() -> Self {
        let listener = TcpListener::bind("127.0.0.1:0").await.unwrap();
        let url = format!("http://{}", listener.local_addr().unwrap());
        let requests = Arc::<Mutex<Vec<_>>>::default();
        let log = requests.clone();
        let routes = axum::Router::new().fallback(async move |uri: Uri, headers: HeaderMap| {
            log.lock().unwrap().push((uri.path().to_owned(), headers));
            serve(uri.path())
        });
        let server = tokio::spawn(axum::serve(listener, routes).into_future());
        Self { url, requests, _server: AbortOnDropHandle::new(server) }
    }

    fn paths(&self) -> Vec<String> {
        self.requests.lock().unwrap().iter().map(|(path, _)| path.clone()).collect()
    }
}

fn serve(path: &str) -> Response {
    let endless = futures_util::stream::repeat(Ok::<_, std::convert::Infallible>(SCREENSHOT));
    match path {
        "/upload/moved.png" => Redirect::temporary("/upload/screen.png").into_response(),
        "/upload/huge.png" => Body::from_stream(endless).into_response(),
        "/upload/drawing.png" => ([("content-type", "image/png")], "<svg/>").into_response(),
        "/upload/expired.png" => StatusCode::NOT_FOUND.into_response(),
        _ => SCREENSHOT.into_response(),
    }
}

async fn sends_file(person: &Person, link: &str) {
    let file = format!("<body>{link}</body><x xmlns='jabber:x:oob'><url>{link}</url></x>");
    person.send(&format!("<message type='chat' to='desk@example.org'>{file}</message>")).await;
}

async fn shows_screenshot(browser: &Browser, selector: &str) {
    let script = format!("return document.querySelector('{selector}')?.naturalWidth");
    until(selector, async || (browser.run(&script).await == 1360).then_some(())).await;
}

#[tokio::test]
async fn a_screenshot_from_a_listed_host_reaches_the_model_and_the_console_until_it_is_erased() {
    let (listed, unlisted) = (UploadHost::start().await, UploadHost::start().await);
    let mut desk = Desk::with(|world| {
        world.set("images", &format!("hosts = ['{}/upload']", listed.url));
        world.set("model", "takes_images = true");
    })
    .await;
    let upload = |name: &str| format!("{}/upload/{name}", listed.url);

    for (link, reason) in [
        (format!("{}/upload/screen.png", unlisted.url), "not under any upload host"),
        (upload("../screen.png"), "not under any upload host"),
        (upload("moved.png"), "its host redirects"),
        (upload("huge.png"), "it is over 5 MiB"),
        (upload("drawing.png"), "it is not a PNG, JPEG, GIF or WebP image"),
        (upload("expired.png"), "its host answered 404"),
    ] {
        sends_file(&desk.uma, &link).await;
        desk.uma.hears(reason).await;
        desk.agent.says(reason).await;
    }
    sends_file(&desk.uma, &upload("screen.png")).await;
    desk.uma.hears("You said").await;
    let data = format!("data:image/png;base64,{}", STANDARD.encode(SCREENSHOT));
    let model_got_it =
        |world: &World| world.model.script().last_request.to_string().contains(&data);
    assert!(model_got_it(&desk.world));

    // A filter that objects to the image costs the conversation nothing but that image.
    let filtered = Fault::Error(400, json!({ "error": { "code": "content_filter" } }));
    desk.world.model.script().faults.push_back(filtered);
    desk.uma.say("Hello?").await;
    desk.uma.hears("You said: Hello?").await;
    assert!(!model_got_it(&desk.world));

    desk.world.outbox_empties().await;
    desk.agent.kill_9().await;
    desk.agent = desk.world.run().await;
    desk.ask("tech: Why does my screen look like this?").await;
    assert!(model_got_it(&desk.world));
    let Desk { browser, uma, world, .. } = &mut desk;
    browser.sign_in("ana").await;
    browser.shows("#lines", "Not shown, because it is over 5 MiB.").await;
    shows_screenshot(browser, "#lines img").await;
    browser.run("document.querySelector('#lines .thumbnail').focus()").await;
    browser.looks_right("thumbnail").await;
    browser.press(&Key::Enter.to_string()).await;
    shows_screenshot(browser, "#viewer[open] img").await;
    browser.looks_right("image").await;

    let fetched = ["moved", "huge", "drawing", "expired", "screen"];
    assert_eq!(listed.paths(), fetched.map(|name| format!("/upload/{name}.png")));
    assert_eq!(unlisted.paths(), [""; 0]);
    for (_, headers) in listed.requests.lock().unwrap().iter() {
        assert!(headers.keys().all(|name| name == "host" || name == "accept"), "{headers:?}");
    }

    uma.say("/forget").await;
    browser.shows("#nothing", "This query was erased").await;
    let left = "return document.querySelector('dialog[open], img[src^=blob]')";
    assert_eq!(browser.run(left).await, json!(null));
    let count = "SELECT count(*) FROM images";
    match &world.postgres {
        Some(postgres) => assert_eq!(postgres.ask(count).await, "0"),
        None => {
            let store = rusqlite::Connection::open(world.path("handraise.db")).unwrap();
            assert_eq!(store.query_row(count, [], |row| row.get(0)), Ok(0));
        }
    }
}
