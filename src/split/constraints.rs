//! The monotonic and interaction constraints on a node, given the splits above it.

use std::sync::Arc;

use smallvec::SmallVec;

use crate::params::{Interactions, Params};

const UNBOUNDED: [f64; 2] = [f64::NEG_INFINITY, f64::INFINITY];

/// The default, which constrains nothing, is the root's.
#[derive(Clone, Default)]
pub struct Constraints(Option<Arc<Inherited>>);

#[derive(Clone)]
struct Inherited {
    /// The bounds on the node's prediction that the splits on each monotonic feature impose.
    bounds_by_feature: SmallVec<[(usize, [f64; 2]); 2]>,
    /// The intersection of those bounds.
    bounds: [f64; 2],
    /// The distinct features tested above, if interactions are constrained.
    path: Vec<usize>,
    /// The features that may be tested, in ascending order. `None` is all of them.
    allowed: Option<Vec<usize>>,
}

impl Constraints {
    /// The least and the most that the node may predict.
    #[inline]
    pub fn bounds(&self) -> [f64; 2] {
        self.0.as_ref().map_or(UNBOUNDED, |inherited| inherited.bounds)
    }

    /// The features that the node may test, in ascending order, unless it may test any.
    #[inline]
    pub fn allowed(&self) -> Option<&[usize]> {
        self.0.as_ref()?.allowed.as_deref()
    }

    #[inline]
    pub fn allows(&self, feature: usize) -> bool {
        self.allowed().is_none_or(|allowed| allowed.binary_search(&feature).is_ok())
    }

    /// The constraints on one branch of a split on `feature`. If that is monotonic, `middle` is the
    /// prediction that neither branch may cross, or `None` if the split separates known from missing values.
    #[inline]
    pub fn below(&self, feature: usize, branch: usize, middle: Option<f64>, params: &Params) -> Self {
        let direction = params.direction(feature);
        if direction == 0 && params.interactions == Interactions::Any {
            return self.clone();
        }
        let mut inherited = self.0.as_deref().cloned().unwrap_or_else(Inherited::root);
        match middle {
            Some(middle) if direction != 0 => {
                inherited.bound(feature, middle, (branch == 0) == (direction > 0))
            }
            // Missing values are unordered, so earlier cuts on this feature do not bound them.
            None if branch == 1 => inherited.release(feature),
            _ => {}
        }
        if params.interactions != Interactions::Any {
            inherited.enter(feature, &params.interactions);
        }
        Self(Some(Arc::new(inherited)))
    }
}

impl Inherited {
    fn root() -> Self {
        Self { bounds_by_feature: SmallVec::new(), bounds: UNBOUNDED, path: Vec::new(), allowed: None }
    }

    fn bound(&mut self, feature: usize, middle: f64, is_lower_branch: bool) {
        let (end, middle) = (usize::from(is_lower_branch), middle.clamp(self.bounds[0], self.bounds[1]));
        let at = self.bounds_by_feature.iter().position(|it| it.0 == feature).unwrap_or_else(|| {
            self.bounds_by_feature.push((feature, UNBOUNDED));
            self.bounds_by_feature.len() - 1
        });
        (self.bounds_by_feature[at].1[end], self.bounds[end]) = (middle, middle);
    }

    fn release(&mut self, feature: usize) {
        self.bounds_by_feature.retain(|it| it.0 != feature);
        let all = self.bounds_by_feature.iter();
        self.bounds = all.fold(UNBOUNDED, |both, (_, own)| [both[0].max(own[0]), both[1].min(own[1])]);
    }

    fn enter(&mut self, feature: usize, interactions: &Interactions) {
        let Err(at) = self.path.binary_search(&feature) else { return };
        self.path.insert(at, feature);
        self.allowed = match interactions {
            Interactions::Any => None,
            Interactions::AtMost(count) => (self.path.len() >= *count).then(|| self.path.clone()),
            Interactions::Within(groups) => {
                let holds_path = |group: &&Vec<usize>| self.path.iter().all(|it| group.contains(it));
                let mut allowed = Vec::from_iter(groups.iter().filter(holds_path).flatten().copied());
                allowed.sort_unstable();
                allowed.dedup();
                Some(allowed)
            }
        };
    }
}
