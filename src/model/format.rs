//! The model file. docs/model-file.md describes it.

mod records;
#[cfg(test)]
mod tests;

use serde::{Deserialize, Serialize, Serializer};

use crate::error::{Error, Result};
use crate::model::tree::Tree;
use crate::util::memory;
pub use records::PackedNumbers;
use records::TreeRecord;

/// Starts with a non-ASCII byte and ends in CRLF, so that treating the file as text breaks it.
const MAGIC: &[u8; 8] = b"\x89rtree\r\n";
/// Raised only when an older reader would misread a file. Readers skip fields that they do not know.
/// Version 2 adds costs and nodes without rows, and a file that has neither is written as version 1.
pub const VERSION: u32 = 2;
const HEADER_LEN: usize = 24;
/// Deeper than any record nests, and shallow enough to skip unknown fields on a small stack.
const MAX_NESTING: usize = 32;

#[derive(Serialize, Deserialize)]
struct Body<T> {
    description: String,
    trees: Vec<T>,
}

/// Serializes a tree, so that only one `TreeRecord` is in memory at a time.
struct Written<'a>(&'a Tree);

impl Serialize for Written<'_> {
    fn serialize<S: Serializer>(&self, serializer: S) -> std::result::Result<S::Ok, S::Error> {
        TreeRecord::new(self.0).serialize(serializer)
    }
}

/// Deserializes a tree, so that only one `TreeRecord` is in memory at a time.
#[derive(Deserialize)]
#[serde(try_from = "TreeRecord")]
struct Read(Tree);

impl TryFrom<TreeRecord> for Read {
    type Error = &'static str;

    fn try_from(record: TreeRecord) -> std::result::Result<Self, Self::Error> {
        record.into_tree().map(Self)
    }
}

/// `description` is opaque here. The caller puts the model's columns, classes and parameters in it, and
/// says whether it `has_costs`.
pub fn write<'a>(
    description: &str,
    has_costs: bool,
    trees: impl IntoIterator<Item = &'a Tree>,
) -> Result<Vec<u8>> {
    let body = Body { description: description.to_owned(), trees: trees.into_iter().map(Written).collect() };
    // The trees' size in memory is about an upper bound on their size in the file.
    let n_bytes: usize = body.trees.iter().map(|tree| tree.0.n_bytes()).sum();
    let mut file = vec![0; HEADER_LEN];
    memory::reserve(&mut file, description.len() + n_bytes + n_bytes / 8 + 512 * body.trees.len())?;
    rmp_serde::encode::write_named(&mut file, &body).expect("plain data always encodes");
    let has_empty_nodes = body.trees.iter().any(|tree| tree.0.nodes().iter().any(|it| it.stats.is_empty()));
    Ok(with_header(file, if has_costs || has_empty_nodes { 2 } else { 1 }))
}

/// A file with this body and a valid header, for tests and fuzzing.
pub fn seal(body: &[u8]) -> Vec<u8> {
    with_header([&[0; HEADER_LEN], body].concat(), VERSION)
}

fn with_header(mut file: Vec<u8>, version: u32) -> Vec<u8> {
    let body_len = (file.len() - HEADER_LEN) as u64;
    file[..HEADER_LEN]
        .copy_from_slice(&[MAGIC, &[0; 4][..], &version.to_le_bytes(), &body_len.to_le_bytes()].concat());
    let checksum = crc32fast::hash(&file[12..]);
    file[8..12].copy_from_slice(&checksum.to_le_bytes());
    file
}

/// The description and the trees.
pub fn read(file: &[u8]) -> Result<(String, Vec<Tree>)> {
    let body = unseal(file).map_err(Error::ModelFile)?;
    // Trees take more bytes in memory than in the file.
    memory::require_room(2 * body.len())?;
    let Body { description, trees } = decode(body)?;
    Ok((description, trees.into_iter().map(|read| read.0).collect()))
}

fn decode(body: &[u8]) -> Result<Body<Read>> {
    let mut reader = rmp_serde::Deserializer::from_read_ref(body);
    reader.set_max_depth(MAX_NESTING);
    Body::deserialize(&mut reader)
        .map_err(|why| Error::ModelFile(format!("The model file is malformed: {why}.")))
}

/// A copy of `tree` if reading it from a file would succeed, or else the reason.
pub fn checked(tree: &Tree) -> std::result::Result<Tree, &'static str> {
    TreeRecord::new(tree).into_tree()
}

fn unseal(file: &[u8]) -> std::result::Result<&[u8], String> {
    if file.is_empty() {
        return Err("The model file is empty.".into());
    }
    if !MAGIC.starts_with(&file[..file.len().min(MAGIC.len())]) {
        return Err(
            "This is not an rtree model file: it does not begin with rtree's signature. For another \
            library's file, use from_lightgbm or from_xgboost."
                .into(),
        );
    }
    let Some((header, body)) = file.split_first_chunk::<HEADER_LEN>() else {
        return Err(format!("The model file is truncated: it has only {} bytes.", file.len()));
    };
    let [.., checksum, version, low, high] = *header.as_chunks::<4>().0 else { unreachable!("six words") };
    let body_len = u64::from(u32::from_le_bytes(high)) << 32 | u64::from(u32::from_le_bytes(low));
    if crc32fast::hash(&file[12..]) != u32::from_le_bytes(checksum) {
        // The length field itself may be damaged. If the checksum fits the actual length, nothing was cut.
        let mut with_own_len = crc32fast::Hasher::new();
        [&version[..], &(body.len() as u64).to_le_bytes(), body]
            .iter()
            .for_each(|part| with_own_len.update(part));
        let is_cut =
            (body.len() as u64) < body_len && with_own_len.finalize() != u32::from_le_bytes(checksum);
        return Err(match is_cut {
            true => format!(
                "The model file is truncated: {} of its bytes are lacking.",
                body_len - body.len() as u64
            ),
            false => "The model file is corrupt: its checksum does not match its content.".into(),
        });
    }
    match u32::from_le_bytes(version) {
        1..=VERSION if body_len == body.len() as u64 => Ok(body),
        0..=VERSION => Err("The model file is malformed: its header is wrong.".into()),
        newer => Err(format!(
            "The model file has a newer format, version {newer}, and this rtree reads up to version {VERSION}. \
             Upgrade rtree-learn."
        )),
    }
}
