//! The commands that get a desk started: `init`, `doctor` and `demo`.

pub mod demo;
pub mod doctor;
pub mod init;
