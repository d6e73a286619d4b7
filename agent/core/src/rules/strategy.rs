//! The order in which a team's members are asked, among those who are equally available.

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub enum Strategy {
    #[default]
    All,
    RoundRobin,
    LeastBusy,
    /// Whoever the team's earlier queries say will answer soonest.
    Learning,
}

/// A member who could be asked now.
#[derive(Clone, Copy)]
pub struct Candidate {
    /// How many open queries they have. It is counted only if [`Strategy::counts_load`].
    pub load: usize,
    /// Their place in the team's list of members.
    pub position: usize,
    /// It is lowest for whoever was asked longest ago.
    pub turn: u64,
}

impl Strategy {
    /// Every strategy, with its name in the config.
    pub const NAMED: &[(&str, Self)] = &[
        ("all", Self::All),
        ("round_robin", Self::RoundRobin),
        ("least_busy", Self::LeastBusy),
        ("learning", Self::Learning),
    ];

    /// Whether everyone is asked at once. Otherwise members are asked one at a time.
    pub fn asks_all(self) -> bool {
        self == Self::All
    }

    /// Whether it needs to know how many open queries each member has, which takes a look-up.
    pub fn counts_load(self) -> bool {
        matches!(self, Self::LeastBusy | Self::Learning)
    }

    /// Of members who are equally available, the one with the lowest rank is asked first.
    /// [`Self::Learning`] may pass over some of them.
    pub fn rank(self, Candidate { load, position, turn }: Candidate) -> (usize, u64, usize) {
        match self {
            Self::All | Self::RoundRobin | Self::Learning => (0, turn, position),
            Self::LeastBusy => (load, turn, position),
        }
    }
}
