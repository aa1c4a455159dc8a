//! The inventory as it is stored.

use std::io::{BufReader, BufWriter, Read};

use base64::{
    Engine,
    prelude::{BASE64_STANDARD, BASE64_URL_SAFE_NO_PAD},
};
use flate2::{Compression, read::GzDecoder, write::GzEncoder};
use plimsoll_apply::{CREATE_ONLY, Proof};
use plimsoll_manifest::{Manifest, ObjectId};
use plimsoll_runtime::{ApiError, Client, ErrorKind, Query, Request, Resource};
use serde::{Deserialize, Serialize};
use serde_json::{Value, json};
use sha2::{Digest, Sha256};

use crate::reply::is_not_found;

/// Its value names the operator.
const LABEL: &str = "plimsoll.dev/inventory";
const FORMAT: &str = "1";
const OBJECTS: &str = "objects.json.gz";
/// Far more than the unpacked size of any real list that fits in a ConfigMap.
const MAX_UNPACKED_BYTES: u64 = 64 << 20;

/// The kind of operator that owns an inventory.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
#[non_exhaustive]
pub enum Owner {
    /// `plimsoll component`.
    Component,
    /// `plimsoll cluster-version`.
    Release,
    /// Any other.
    #[serde(other)]
    Operator,
}

/// The objects that an operator has applied or was about to, and that are not known to be gone.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Inventory {
    pub(crate) operator: String,
    /// Where it is stored.
    pub(crate) namespace: String,
    pub(crate) owner: Owner,
    /// In the order in which they are applied.
    pub(crate) entries: Vec<Entry>,
}

#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(from = "Stored", into = "Stored")]
pub(crate) struct Entry {
    /// As its manifest has it, which may leave the namespace out.
    pub(crate) id: ObjectId,
    pub(crate) api_version: Box<str>,
    /// If so, the object may have been there before, and only have been given the label.
    pub(crate) create_only: bool,
    /// `None` if the object was not seen to be written.
    pub(crate) uid: Option<UidHash>,
    pub(crate) proof: Option<Proof>,
    /// In a release's inventory, the component that left this object when it was uninstalled. Such
    /// an object is reported, and never deleted.
    pub(crate) left_by: Option<Box<str>>,
}

/// The proof is keyed by the UID, so only a hash of the UID is stored. A reader of the inventory
/// therefore cannot test guesses at a Secret's values.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub(crate) struct UidHash(Box<str>);

impl UidHash {
    pub(crate) fn of(uid: &str) -> Self {
        let hash = Sha256::digest(uid);
        Self(BASE64_URL_SAFE_NO_PAD.encode(&hash[..9]).into())
    }
}

#[derive(Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
struct Stored {
    api_version: Box<str>,
    kind: String,
    #[serde(default, skip_serializing_if = "String::is_empty")]
    namespace: String,
    name: String,
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    create_only: bool,
    #[serde(skip_serializing_if = "Option::is_none")]
    uid_hash: Option<UidHash>,
    #[serde(skip_serializing_if = "Option::is_none")]
    proof: Option<Proof>,
    #[serde(skip_serializing_if = "Option::is_none")]
    left_by: Option<Box<str>>,
}

impl From<Stored> for Entry {
    fn from(stored: Stored) -> Self {
        let group = stored.api_version.split_once('/').unwrap_or_default().0;
        Self {
            id: ObjectId::new(group, stored.kind, stored.namespace, stored.name),
            api_version: stored.api_version,
            create_only: stored.create_only,
            uid: stored.uid_hash,
            proof: stored.proof,
            left_by: stored.left_by,
        }
    }
}

impl From<Entry> for Stored {
    fn from(entry: Entry) -> Self {
        Self {
            api_version: entry.api_version,
            kind: entry.id.kind().to_owned(),
            namespace: entry.id.namespace().to_owned(),
            name: entry.id.name().to_owned(),
            create_only: entry.create_only,
            uid_hash: entry.uid,
            proof: entry.proof,
            left_by: entry.left_by,
        }
    }
}

impl Entry {
    pub(crate) fn new(manifest: &Manifest) -> Self {
        Self {
            id: manifest.id().clone(),
            api_version: manifest.api_version().into(),
            create_only: (manifest.annotation(CREATE_ONLY))
                .is_some_and(|value| value.eq_ignore_ascii_case("true")),
            uid: None,
            proof: None,
            left_by: None,
        }
    }
}

fn config_maps() -> Resource {
    Resource::new("v1", "ConfigMap", "configmaps")
}

impl Inventory {
    /// The name of an operator's ConfigMap.
    pub fn name_for(operator: &str) -> String {
        format!("plimsoll-{operator}-inventory")
    }

    pub(crate) fn empty(operator: &str, namespace: &str, owner: Owner) -> Self {
        Self {
            operator: operator.to_owned(),
            namespace: namespace.to_owned(),
            owner,
            entries: Vec::new(),
        }
    }

    /// `None` if the operator has stored none.
    ///
    /// The error is [`Decode`](ErrorKind::Decode) if it is damaged, and [`Invalid`](ErrorKind::Invalid) if a later
    /// release wrote it in another format.
    pub async fn read(
        client: &Client,
        operator: &str,
        namespace: &str,
    ) -> Result<Option<Self>, ApiError> {
        let path = config_maps().path(namespace, &Self::name_for(operator));
        match client.send(&Request::get(path)).await {
            Ok(reply) => Self::decode(operator, &reply.json()?).map(Some),
            Err(error) if is_not_found(&error) => Ok(None),
            Err(error) => Err(error.context("cannot read the inventory")),
        }
    }

    /// The namespaces in which an operator of this name has an inventory.
    pub(crate) async fn find(client: &Client, operator: &str) -> Result<Vec<String>, ApiError> {
        let query = Query::new(config_maps()).labels(format!("{LABEL}={operator}"));
        let found: Vec<Value> = client.list(&query.metadata_only()).await?;
        let namespace = |map: &Value| Some(map["metadata"]["namespace"].as_str()?.to_owned());
        Ok(found.iter().filter_map(namespace).collect())
    }

    /// Decodes an operator's inventory ConfigMap.
    pub fn decode(operator: &str, map: &Value) -> Result<Self, ApiError> {
        let namespace = map["metadata"]["namespace"].as_str().unwrap_or_default();
        let refuse = |kind, cause: &dyn std::fmt::Display| {
            let name = Self::name_for(operator);
            let text = format!("cannot use the inventory in ConfigMap {namespace}/{name}: {cause}");
            ApiError::new(kind, text)
        };
        let damaged = |cause: &dyn std::fmt::Display| refuse(ErrorKind::Decode, cause);
        match map["data"]["format"].as_str().unwrap_or_default() {
            FORMAT => {}
            later if later.parse::<u32>().is_ok() => {
                let cause = format!("it has format {later}, and this release reads {FORMAT}");
                return Err(refuse(ErrorKind::Invalid, &cause));
            }
            _ => return Err(damaged(&"data.format is not a number")),
        }
        let packed = map["binaryData"][OBJECTS].as_str().unwrap_or_default();
        let packed = BASE64_STANDARD.decode(packed).map_err(|e| damaged(&e))?;
        let json = BufReader::new(GzDecoder::new(&*packed).take(MAX_UNPACKED_BYTES));
        Ok(Self {
            entries: serde_json::from_reader(json).map_err(|e| damaged(&e))?,
            owner: Owner::deserialize(&map["data"]["owner"]).map_err(|e| damaged(&e))?,
            operator: operator.to_owned(),
            namespace: namespace.to_owned(),
        })
    }

    fn encode(&self) -> std::io::Result<Value> {
        let mut json = BufWriter::new(GzEncoder::new(Vec::new(), Compression::fast()));
        serde_json::to_writer(&mut json, &self.entries)?;
        let packed = json.into_inner()?.finish()?;
        Ok(json!({
            "apiVersion": "v1",
            "kind": "ConfigMap",
            "metadata": {
                "name": Self::name_for(&self.operator),
                "namespace": self.namespace,
                "labels": {LABEL: self.operator},
            },
            "data": {"format": FORMAT, "owner": self.owner},
            "binaryData": {OBJECTS: BASE64_STANDARD.encode(packed)},
        }))
    }

    pub(crate) fn path(&self) -> String {
        config_maps().path(&self.namespace, &Self::name_for(&self.operator))
    }

    /// The field manager under which its operator writes.
    pub(crate) fn manager(&self) -> String {
        format!("plimsoll-{}", self.operator)
    }

    /// The name of its operator's Deployment and ServiceAccount.
    pub(crate) fn deployment(&self) -> String {
        format!("{}-operator", self.operator)
    }

    /// The namespace of manifests that name none.
    pub(crate) fn default_namespace(&self) -> &str {
        match self.owner {
            Owner::Release => "default",
            Owner::Component | Owner::Operator => &self.namespace,
        }
    }

    pub(crate) async fn write(&self, client: &Client) -> Result<(), ApiError> {
        let map = (self.encode()).map_err(|error| ApiError::new(ErrorKind::Invalid, error))?;
        let request = Request::apply(self.path(), &self.manager(), map.to_string());
        let reply = client.send(&request.metadata_only()).await;
        (reply.map(drop)).map_err(|error| error.context("cannot write the inventory"))
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    /// Format 1, which every later release must read. The list is packed with `gzip`.
    const STORED: &str = "H4sIAAAAAAACA12OsQ6CUAxF/6UziXFxcMNI4m7iYhwejwKN0DavgCGGf7eDAWOne84deu9vCEo3TEbCcHRQ2017yO\
        BJXLk4o3Yy98iDOw49moaIXlgr+lVOLywdRqouwVrnWfFUmJRTTAcvNInUrvP1ii02OSzZ347fCVeMCYftVycNMSyPD48/i/G8AAAA";

    fn map(format: &str, objects: &str) -> Value {
        json!({
            "metadata": {"namespace": "shop"},
            "data": {"format": format, "owner": "component"},
            "binaryData": {OBJECTS: objects},
        })
    }

    #[test]
    fn format_one_is_read() {
        let inventory = Inventory::decode("shop", &map("1", STORED)).unwrap();
        let [web, role] = &inventory.entries[..] else {
            panic!("{inventory:?}")
        };
        assert_eq!(web.id, ObjectId::new("apps", "Deployment", "shop", "web"));
        assert_eq!(web.uid, Some(UidHash::of("a")));
        assert_eq!(web.proof, "AAAAAAAAAAEAAAAAAAAAAgA".parse().ok());
        assert_eq!(role.id, ObjectId::new("", "Secret", "", "login"));
        assert_eq!((&role.uid, inventory.owner), (&None, Owner::Component));
    }

    #[test]
    fn damage_and_a_later_format_are_told_apart() {
        let cut = &STORED[..STORED.len() - 8];
        for (format, objects, kind) in [
            ("2", STORED, ErrorKind::Invalid),
            ("", STORED, ErrorKind::Decode),
            ("1", "", ErrorKind::Decode),
            ("1", "!", ErrorKind::Decode),
            ("1", cut, ErrorKind::Decode),
        ] {
            let error = Inventory::decode("shop", &map(format, objects)).unwrap_err();
            assert_eq!(error.kind(), kind, "{error}");
            assert!(error.message().contains("shop/plimsoll-shop-inventory"));
        }
    }

    #[test]
    fn nine_thousand_objects_with_long_random_names_fit_a_config_map() {
        let mut random = fastrand::Rng::with_seed(1);
        let mut word = |length| String::from_iter((0..length).map(|_| random.lowercase()));
        let mut inventory = Inventory::empty("shop", "shop", Owner::Release);
        inventory.entries.extend((0..9001).map(|_| Entry {
            id: ObjectId::new("apps", "Deployment", word(20), word(40)),
            api_version: "apps/v1".into(),
            create_only: false,
            uid: Some(UidHash::of(&word(9))),
            proof: Some((word(22) + "A").parse().unwrap()),
            left_by: None,
        }));
        let map = inventory.encode().unwrap();
        let bytes = map["binaryData"][OBJECTS].as_str().unwrap().len() * 3 / 4;
        assert!(bytes < 1_000_000, "{bytes}");
        assert_eq!(Inventory::decode("shop", &map).unwrap(), inventory);
    }
}
