//! More connections than the process may have files.

use rustix::process::{Resource, Rlimit, getrlimit, setrlimit};
use tokio::{io::AsyncWriteExt, net::TcpStream, process::Command};

use super::{Gateway, connect_async, http};
use crate::harness::*;

#[tokio::test]
async fn a_flood_of_unfinished_requests_stops_neither_the_page_nor_health_nor_the_agent() {
    let own = getrlimit(Resource::Nofile);
    setrlimit(Resource::Nofile, Rlimit { current: own.maximum, ..own }).unwrap();
    let mut world = World::new().await;
    let [address, monitor] = [(); 2].map(|()| format!("127.0.0.1:{}", free_port()));
    world.set("web", &format!("listen = '{address}'"));
    world.set("monitor", &format!("listen = '{monitor}'"));
    std::fs::write(world.path("handraise.toml"), &world.config).unwrap();
    let mut limited = Command::new("sh");
    limited.args(["-c", "ulimit -n 1024 && exec \"$0\" run", &binary()]);
    limited.current_dir(&world.folder).env_clear().env("HANDRAISE_PASSWORD", PASSWORD);
    let process = Process::spawn(&mut limited);
    process.says("is online").await;

    let starts = ["", "GET / HTTP/1.1\r\nx: y", "POST / HTTP/1.1\r\ncontent-length: 9\r\n\r\n"];
    let mut flood = Vec::new();
    for target in [&address, &monitor] {
        for start in starts.iter().cycle().take(1_100) {
            let mut stream = soon("a connection", TcpStream::connect(target)).await.unwrap();
            let _ = stream.write_all(start.as_bytes()).await;
            flood.push(stream);
        }
    }

    for url in [format!("http://{address}/"), format!("http://{monitor}/healthz")] {
        assert_eq!(soon(&url, http().get(&url).send()).await.unwrap().status(), 200);
    }
    let files = std::fs::read_dir(format!("/proc/{}/fd", process.pid().as_raw_nonzero()));
    assert!(files.unwrap().count() < 256);
    process.says("from 127.0.0.1 are being closed to make room").await;
    let mut uma = world.person("uma").await;
    uma.say("Hello").await;
    uma.hears("You said: Hello").await;
    let gateway = Gateway { world, process, origin: format!("http://{address}"), address };
    connect_async(gateway.socket(&gateway.origin, &gateway.cookie().await)).await.unwrap();
}
