//! What earlier releases wrote and offered still works.
