//! The writing half of a connection. It gathers text, so that writing never holds up reading.

use std::io;

use bytes::BytesMut;
use tokio::io::{AsyncWriteExt, WriteHalf};

use crate::login::Transport;

pub(super) struct Writer {
    half: WriteHalf<Transport>,
    buffer: BytesMut,
    pub flushed: bool,
    pub has_failed: bool,
}

impl Writer {
    pub fn new(half: WriteHalf<Transport>) -> Self {
        Self { half, buffer: BytesMut::new(), flushed: true, has_failed: false }
    }

    pub fn push(&mut self, text: &str) {
        self.buffer.extend_from_slice(text.as_bytes());
        self.flushed = false;
    }

    /// Writes out what is buffered. It is safe to cancel.
    pub async fn flush(&mut self) -> io::Result<()> {
        self.half.write_all_buf(&mut self.buffer).await?;
        self.half.flush().await?;
        self.flushed = true;
        Ok(())
    }
}
