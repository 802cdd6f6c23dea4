//! The numbers by which the parts of one ownership refer to its records and lanes.

/// An admitted record's. Another record gets it once this one has left.
pub(crate) type RecordId = u32;

/// A lane's. Another key gets it once the lane is empty.
pub(crate) type LaneId = u32;
