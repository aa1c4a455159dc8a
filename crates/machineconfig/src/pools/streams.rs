//! The OSImageStream, which the controller builds: the operating systems that a pool can choose from.

use std::sync::Arc;

use plimsoll_api::MachineConfigPool as Pool;
use serde::Deserialize;

use crate::{names::MASTER, quote::Quoted};

#[derive(Debug, Default, PartialEq, Eq, Deserialize)]
#[serde(default)]
pub(crate) struct Streams {
    status: Status,
}

#[derive(Debug, Default, PartialEq, Eq, Deserialize)]
#[serde(default, rename_all = "camelCase")]
struct Status {
    default_stream: String,
    available_streams: Vec<Stream>,
}

#[derive(Debug, Default, PartialEq, Eq, Deserialize)]
#[serde(default, rename_all = "camelCase")]
struct Stream {
    name: String,
    os_image: String,
}

impl Streams {
    /// The image of the pool's own stream; else, for a custom pool, of the workers'; else of the default one.
    pub(super) fn os_image(&self, pool: &Pool, pools: &[Arc<Pool>]) -> Result<&str, String> {
        fn choice(pool: &Pool) -> Option<&str> {
            let name = pool.spec.extra.get("osImageStream")?["name"].as_str();
            name.filter(|name| !name.is_empty())
        }
        let is_custom = ![MASTER, "arbiter"].contains(&pool.name());
        let workers = pools
            .iter()
            .find(|pool| is_custom && pool.name() == "worker");
        let name = choice(pool)
            .or_else(|| choice(workers?))
            .unwrap_or(&self.status.default_stream);
        let streams = &self.status.available_streams;
        match streams.iter().find(|stream| stream.name == name) {
            Some(stream) => Ok(&stream.os_image),
            None if streams.is_empty() => {
                Err("the controller has not published OSImageStream cluster".to_owned())
            }
            None => Err(format!(
                "OSImageStream cluster has no stream {}",
                Quoted(name)
            )),
        }
    }
}
