//! A manifest, and what its file's name says about it.

use plimsoll_manifest::{Manifest, ObjectId};

use crate::annotation;

/// A manifest of a payload. It is cheap to clone.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Entry(Manifest);

impl Entry {
    pub(crate) fn new(manifest: Manifest) -> Self {
        Self(manifest)
    }

    /// The manifest. Its origin is the file's path from the payload's root.
    pub fn manifest(&self) -> &Manifest {
        &self.0
    }

    /// The object's group, kind, namespace and name.
    pub fn id(&self) -> &ObjectId {
        self.0.id()
    }

    /// The file's name, without its folder.
    pub fn file_name(&self) -> &str {
        let path = self.0.origin().file();
        path.rsplit_once('/').map_or(path, |(_, name)| name)
    }

    /// The `50` of `0000_50_dns_service.yaml`, or `None` if the name is not of that form.
    pub fn run_level(&self) -> Option<&str> {
        self.level_and_component().map(|(level, _)| level)
    }

    /// The `dns` of `0000_50_dns_service.yaml`, or `None` if the name is not of that form.
    pub fn component(&self) -> Option<&str> {
        self.level_and_component().map(|(_, component)| component)
    }

    /// Whether the manifest asks for its object to be deleted.
    pub fn is_deletion(&self) -> bool {
        self.0.annotation(annotation::DELETE) == Some("true")
    }

    /// The capabilities that the manifest needs.
    pub fn capabilities(&self) -> impl Iterator<Item = &str> {
        (self.0.annotation(annotation::CAPABILITY))
            .filter(|names| !names.is_empty())
            .into_iter()
            .flat_map(|names| names.split('+'))
    }

    pub(crate) fn level_and_component(&self) -> Option<(&str, &str)> {
        let (level, rest) = self.file_name().strip_prefix("0000_")?.split_once('_')?;
        let (component, _) = rest.split_once('_')?;
        let made_of = |text: &str, class: fn(&u8) -> bool| {
            !text.is_empty() && text.as_bytes().iter().all(class)
        };
        let valid = made_of(level, u8::is_ascii_digit)
            && (component.split('-')).all(|word| made_of(word, u8::is_ascii_alphanumeric));
        valid.then_some((level, component))
    }
}
