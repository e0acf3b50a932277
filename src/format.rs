//! The model file. docs/model-file.md describes it.

mod records;
#[cfg(test)]
mod tests;

use serde::{Deserialize, Serialize};

use crate::error::{Error, Result};
use crate::tree::Tree;
use records::TreeRecord;

/// Not text in any encoding, and changed by any conversion of line ends.
const MAGIC: &[u8; 8] = b"\x89rtree\r\n";
/// Rises only when an older reader would misread a file. It may skip fields that it does not know.
pub const VERSION: u32 = 1;
const HEADER_LEN: usize = 24;
/// Deeper than any record nests, and shallow enough to skip unknown fields on a small stack.
const MAX_NESTING: usize = 32;

#[derive(Serialize, Deserialize)]
struct Body {
    description: String,
    trees: Vec<TreeRecord>,
}

/// `description` is the caller's account of the model: its columns, classes and parameters.
pub fn write<'a>(description: &str, trees: impl IntoIterator<Item = &'a Tree>) -> Vec<u8> {
    let body =
        Body { description: description.to_owned(), trees: trees.into_iter().map(TreeRecord::new).collect() };
    seal(&rmp_serde::to_vec_named(&body).expect("plain data always encodes"))
}

/// A file with this body.
pub fn seal(body: &[u8]) -> Vec<u8> {
    let mut file =
        [MAGIC, &[0; 4][..], &VERSION.to_le_bytes(), &(body.len() as u64).to_le_bytes(), body].concat();
    let checksum = crc32fast::hash(&file[12..]);
    file[8..12].copy_from_slice(&checksum.to_le_bytes());
    file
}

/// The description and the trees.
pub fn read(file: &[u8]) -> Result<(String, Vec<Tree>)> {
    let mut reader = rmp_serde::Deserializer::from_read_ref(unseal(file).map_err(Error::ModelFile)?);
    reader.set_max_depth(MAX_NESTING);
    let malformed = |reason| Error::ModelFile(format!("The model file is malformed: {reason}."));
    let body = Body::deserialize(&mut reader).map_err(|error| malformed(error.to_string()))?;
    let trees =
        body.trees.into_iter().map(|record| record.into_tree().map_err(|why| malformed(why.to_owned())));
    Ok((body.description, trees.collect::<Result<_>>()?))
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
        return Err("This is not an rtree model file: it does not begin with rtree's signature.".into());
    }
    let Some((header, body)) = file.split_first_chunk::<HEADER_LEN>() else {
        return Err(format!("The model file is truncated: it has only {} bytes.", file.len()));
    };
    let [.., checksum, version, low, high] = *header.as_chunks::<4>().0 else { unreachable!("six words") };
    let body_len = u64::from(u32::from_le_bytes(high)) << 32 | u64::from(u32::from_le_bytes(low));
    if crc32fast::hash(&file[12..]) != u32::from_le_bytes(checksum) {
        // The length may be the very part that was damaged.
        let with_own_len = [&version[..], &(body.len() as u64).to_le_bytes(), body].concat();
        let is_cut =
            (body.len() as u64) < body_len && crc32fast::hash(&with_own_len) != u32::from_le_bytes(checksum);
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
