//! OpenPGP keyrings, and signed messages.

use std::io::Read;

use jiff::Timestamp;
use pgp::{
    composed::{Deserializable, Message, SignedPublicKey},
    crypto::hash::HashAlgorithm,
    packet::{PublicKey, PublicSubkey, Signature, SignatureType, SubpacketData},
    types::Tag,
};

use crate::{MAX_SIGNATURE_BYTES, Rejected};

const BEGIN: &str = "-----BEGIN PGP PUBLIC KEY BLOCK-----";
/// Signers write one. The bound keeps a hostile message cheap.
const MAX_MESSAGE_SIGNATURES: usize = 8;

/// The keys of one entry that are not revoked and may sign. As upstream, it ignores when keys
/// expire: a release outlives the key that signed it.
#[derive(Debug, Default)]
pub(crate) struct Keyring {
    primaries: Vec<PublicKey>,
    subkeys: Vec<PublicSubkey>,
}

impl Keyring {
    pub(crate) fn parse(text: &str) -> Result<Self, String> {
        let unreadable = |error| format!("its OpenPGP keys cannot be read: {error}");
        let (mut keyring, mut found) = (Self::default(), false);
        for block in text.split(BEGIN).skip(1) {
            let block = format!("{BEGIN}{block}");
            let (keys, _) = SignedPublicKey::from_string_many(&block).map_err(unreadable)?;
            for key in keys {
                keyring.add(key.map_err(unreadable)?);
                found = true;
            }
        }
        match found {
            true => Ok(keyring),
            false => Err("it has no armoured public key, as `gpg --armor --export` writes".into()),
        }
    }

    fn add(&mut self, key: SignedPublicKey) {
        let (primary, details) = (key.primary_key, key.details);
        if !details.revocation_signatures.is_empty() {
            return;
        }
        for subkey in key.public_subkeys {
            let is_revocation = |s: &Signature| s.typ() == Some(SignatureType::SubkeyRevocation);
            if !subkey.signatures.iter().any(is_revocation)
                && may_sign(&subkey.signatures)
                && subkey.verify_bindings(&primary).is_ok()
            {
                self.subkeys.push(subkey.key);
            }
        }
        let certifications = details.users.iter().flat_map(|user| {
            let is_own =
                |s: &&Signature| (s.verify_certification(&primary, Tag::UserId, &user.id)).is_ok();
            Vec::from_iter(user.signatures.iter().filter(is_own))
        });
        let direct = (details.direct_signatures.iter()).filter(|s| s.verify_key(&primary).is_ok());
        if may_sign(certifications.chain(direct)) {
            self.primaries.push(primary);
        }
    }

    fn made(&self, signature: &Signature, content: &[u8]) -> bool {
        (self.primaries.iter()).any(|key| signature.verify(key, content).is_ok())
            || (self.subkeys.iter()).any(|key| signature.verify(key, content).is_ok())
    }
}

/// The newest self-signature that has usage flags decides. A key with none may do anything.
fn may_sign<'a>(self_signatures: impl IntoIterator<Item = &'a Signature>) -> bool {
    let flags = self_signatures.into_iter().filter_map(|signature| {
        let mut subpackets = signature.config()?.hashed_subpackets();
        let may_sign = subpackets.find_map(|subpacket| match &subpacket.data {
            SubpacketData::KeyFlags(flags) => Some(flags.sign()),
            _ => None,
        })?;
        Some((signature.created().map(|time| time.as_secs()), may_sign))
    });
    flags.max().is_none_or(|(_, may_sign)| may_sign)
}

/// A signed message that has been read to its end.
pub(crate) struct Signed {
    signatures: Vec<Signature>,
    pub(crate) content: Vec<u8>,
}

impl Signed {
    pub(crate) fn read(bytes: &[u8]) -> Result<Self, Rejected> {
        // A compressed packet is unpacked first and within a bound, since the parser would take any
        // number of packets from it.
        let unpacked;
        let mut message = match Message::from_bytes(bytes).map_err(Rejected::malformed)? {
            Message::Compressed { reader, .. } => {
                unpacked = read_bounded(reader.decompress().map_err(Rejected::malformed)?)?;
                Message::from_bytes(&unpacked[..]).map_err(Rejected::malformed)?
            }
            message => message,
        };
        if !message.is_signed() && !message.is_one_pass_signed() {
            return Err(Rejected::malformed("it is not a signed OpenPGP message"));
        }
        let content = read_bounded(&mut message)?;
        // `Message::verify` refuses the version 3 signatures that Red Hat made in 2019, so each
        // signature is checked against the content by itself.
        let found = match &message {
            Message::Signed { reader, .. } => reader.signatures().map_err(Rejected::malformed)?,
            _ => None,
        };
        let found = found.into_iter().flatten().take(MAX_MESSAGE_SIGNATURES);
        Ok(Self {
            signatures: found.map(|packet| packet.signature().clone()).collect(),
            content,
        })
    }

    pub(crate) fn check(&self, keyring: &Keyring, now: Timestamp) -> Result<(), Rejected> {
        let mut why = Rejected::Untrusted;
        for signature in (self.signatures.iter()).filter(|s| keyring.made(s, &self.content)) {
            if signature.hash_alg() == Some(HashAlgorithm::Md5) {
                why = Rejected::malformed("it uses MD5");
            } else if end(signature).is_some_and(|end| end < now.as_second()) {
                why = Rejected::Expired;
            } else {
                return Ok(());
            }
        }
        Err(why)
    }
}

fn read_bounded(reader: impl Read) -> Result<Vec<u8>, Rejected> {
    let (mut bytes, mut bounded) = (Vec::new(), reader.take(MAX_SIGNATURE_BYTES as u64 + 1));
    match bounded
        .read_to_end(&mut bytes)
        .map_err(Rejected::malformed)?
    {
        0..=MAX_SIGNATURE_BYTES => Ok(bytes),
        _ => Err(Rejected::TooLarge),
    }
}

/// The last second of a signature's lifetime, if it has one.
fn end(signature: &Signature) -> Option<i64> {
    let lifetime = signature.signature_expiration_time()?.as_secs()?;
    let created = signature.created().map_or(0, |time| time.as_secs());
    Some(i64::from(created) + i64::from(lifetime))
}
