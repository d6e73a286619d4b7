//! The threads that run a model. Questions have their own, so they never wait behind background
//! work, which runs at a low priority and so uses only what the agents leave of each core.

use std::panic::{AssertUnwindSafe, catch_unwind};
use std::sync::{Arc, Mutex};
use std::{io, path::Path, thread};

use rten::ThreadPool;
use tokio::sync::{mpsc, oneshot};

use crate::Urgency;
use crate::folder::{Folder, LoadError};
use crate::model::{EmbedError, Model};

/// Each worker needs some tens of megabytes for a long text.
const MAX_WORKERS: usize = 16;
/// How many texts may be queued. Callers with more wait, in order.
const QUEUE: usize = 64;

/// A loaded model. Dropping it ends its threads and frees its memory.
pub struct LocalModel {
    asked: mpsc::Sender<Job>,
    background: mpsc::Sender<Job>,
}

type Embedded = Result<Vec<f32>, EmbedError>;

struct Job {
    text: String,
    reply: oneshot::Sender<Embedded>,
}

impl LocalModel {
    /// Blocks while it reads the model.
    pub fn load(folder: &Path) -> Result<Self, LoadError> {
        let model = Arc::new(Model::load(&Folder::read(folder)?)?);
        Ok(Self {
            asked: start_workers(&model, Urgency::Asked)?,
            background: start_workers(&model, Urgency::Background)?,
        })
    }

    /// Gives a result for each text, in order. If the call is dropped, its texts are skipped.
    pub async fn embed(
        &self,
        texts: impl IntoIterator<Item = String>,
        urgency: Urgency,
    ) -> Vec<Embedded> {
        let queue = match urgency {
            Urgency::Asked => &self.asked,
            Urgency::Background => &self.background,
        };
        let mut replies = Vec::new();
        for text in texts {
            let (reply, replied) = oneshot::channel();
            // A job that no worker takes drops its `reply`, which is an error below.
            let _ = queue.send(Job { text, reply }).await;
            replies.push(replied);
        }
        let mut embeddings = Vec::new();
        for replied in replies {
            embeddings.push(replied.await.map_err(EmbedError::new).flatten());
        }
        embeddings
    }
}

/// Starts a worker for each core. One text on each is faster than each text spread over all.
fn start_workers(model: &Arc<Model>, urgency: Urgency) -> io::Result<mpsc::Sender<Job>> {
    let (queue, jobs) = mpsc::channel(QUEUE);
    let jobs = Arc::new(Mutex::new(jobs));
    for _ in 0..thread::available_parallelism().map_or(1, usize::from).min(MAX_WORKERS) {
        let (model, jobs) = (model.clone(), jobs.clone());
        thread::Builder::new().name("embed".to_owned()).spawn(move || {
            if urgency == Urgency::Background {
                lower_priority();
            }
            // rten computes only in a pool. This one's thread inherits the priority.
            let pool = Arc::new(ThreadPool::with_num_threads(1));
            pool.run(|| work(&model, &jobs, &pool));
        })?;
    }
    Ok(queue)
}

fn work(model: &Model, jobs: &Mutex<mpsc::Receiver<Job>>, pool: &Arc<ThreadPool>) {
    let next = || jobs.lock().ok()?.blocking_recv();
    for Job { text, reply } in std::iter::from_fn(next).filter(|job| !job.reply.is_closed()) {
        let embedded = catch_unwind(AssertUnwindSafe(|| model.embed(&text, pool)));
        let _ = reply.send(embedded.unwrap_or_else(|_| Err(EmbedError::new("it crashed"))));
    }
}

/// Only on Linux does a thread have a priority of its own. If it cannot be set, work still gets done.
fn lower_priority() {
    if cfg!(target_os = "linux") {
        let _ = rustix::process::nice(10);
    }
}
