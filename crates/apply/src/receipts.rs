//! What the applier has written, for the next process to skip.

use std::sync::atomic::Ordering;

use plimsoll_manifest::ObjectId;

use crate::{Applier, Proof, Target};

/// An object that was made to match its manifest.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Receipt {
    id: ObjectId,
    target: Target,
    uid: Box<str>,
    proof: Option<Proof>,
}

impl Receipt {
    /// The manifest's id, whose namespace may be empty where the object's is not.
    pub fn id(&self) -> &ObjectId {
        &self.id
    }

    /// Where the object lives.
    pub fn target(&self) -> &Target {
        &self.target
    }

    /// The object's UID.
    pub fn uid(&self) -> &str {
        &self.uid
    }

    /// `None` if the next process must apply it again, because the server dropped a field.
    pub fn proof(&self) -> Option<Proof> {
        self.proof
    }
}

impl Applier {
    /// Take the proofs of an earlier process, before the first [`apply`](Self::apply). That then sends nothing for an
    /// object that its watch lists as its proof describes it.
    pub fn seed(&self, proofs: impl IntoIterator<Item = (ObjectId, Proof)>) {
        self.store.seeds.lock().extend(proofs);
    }

    /// Changes when a receipt names another object or another manifest than before, and so not with a mere repair.
    pub fn receipts_revision(&self) -> u64 {
        self.store.receipts_revision.load(Ordering::Relaxed)
    }

    pub(crate) fn note_new_receipt(&self) {
        (self.store.receipts_revision).fetch_add(1, Ordering::Relaxed);
    }

    /// One for each object that was applied, or skipped on a proof, sorted by id. A receipt changes only when its
    /// object is written, or when a CRD is first seen to be established.
    pub fn receipts(&self) -> Vec<Receipt> {
        let caches = self.store.caches.lock();
        let mut receipts = Vec::new();
        for ((resource, _), cache) in caches.iter() {
            receipts.extend(cache.records.iter().filter_map(|(key, record)| {
                let (uid, proof) = record.receipt()?;
                let (resource, key) = (resource.clone(), key.clone());
                Some(Receipt {
                    id: record.id.clone()?,
                    target: Target { resource, key },
                    uid: uid.into(),
                    proof,
                })
            }));
        }
        receipts.sort_unstable_by(|one, other| one.id.cmp(&other.id));
        receipts
    }
}
