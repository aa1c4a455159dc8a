//! The signals that end a command which follows a cluster.

use tokio::signal::unix::{Signal, SignalKind, signal};

use crate::answer::Error;

/// SIGINT and SIGTERM, caught from the moment that this is made.
#[derive(Debug)]
pub struct Interrupts([Signal; 2]);

impl Interrupts {
    /// Installs the handlers.
    pub fn catch() -> Result<Self, Error> {
        let catch = |kind| {
            signal(kind).map_err(|error| Error::Cluster(format!("cannot catch signals: {error}")))
        };
        Ok(Self([
            catch(SignalKind::interrupt())?,
            catch(SignalKind::terminate())?,
        ]))
    }

    /// Waits for either signal.
    pub async fn next(&mut self) {
        let [interrupt, terminate] = &mut self.0;
        tokio::select! {
            _ = interrupt.recv() => {}
            _ = terminate.recv() => {}
        }
    }
}
