//! Fitting on rows that lie on several machines. The caller moves the bytes.
//!
//! The client runs the grower, and sends one request to every `Shard` of the table. Replies are integers and
//! maxima, which merge exactly, so the model does not depend on how the rows are divided.

mod boost;
mod boost_shard;
mod held_out;
mod node_ranges;
mod samples;
mod shard;
#[cfg(test)]
mod tests;
mod tree;

use serde::{Deserialize, Serialize};

pub use boost::DistributedBooster;
pub use held_out::{Stratum, held_out};
pub use shard::{Progress, Shard};
pub use tree::fit_tree;

use crate::error::Result;
use crate::util::totals::Replies;

/// Sends a request to every shard, and gives their replies, of which any may have been merged already. `None`
/// if a shard needs the rounds of boosting that the request left out.
pub type Exchange<'a> = dyn FnMut(Vec<u8>) -> Result<Option<Vec<Vec<u8>>>> + 'a;

#[derive(Serialize, Deserialize)]
enum Request<'a> {
    Tree(tree::Request),
    Boost(boost_shard::Request<'a>),
}

impl Request<'_> {
    fn send(&self, exchange: &mut Exchange) -> Result<Option<Replies<Vec<u8>>>> {
        Ok(exchange(rmp_serde::to_vec(self).expect("it is plain data"))?.map(Replies::new))
    }
}
