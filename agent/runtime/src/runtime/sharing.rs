//! Which agents a replica takes and gives up. Each decides for itself, from the leases.

use handraise_protocol::BareJid;
use handraise_store::{Database, Holder, Leases, Store, StoreError};

/// An agent left free for this many heartbeats is taken anyway, since no other replica may know it.
const ORPHANED: u32 = 4;

/// What one heartbeat has decided, with agents given by their position in the config.
#[derive(Default)]
pub(super) struct Moves {
    pub taken: Vec<(usize, Store)>,
    pub to_give: Option<usize>,
}

pub(super) struct Balancer {
    leases: Leases,
    agents: Vec<BareJid>,
    free_for: Vec<u32>,
}

impl Balancer {
    pub fn new(database: &Database, agents: Vec<BareJid>) -> Self {
        Self { leases: Leases::new(database), free_for: vec![0; agents.len()], agents }
    }

    pub fn leave(&mut self) -> Result<(), StoreError> {
        self.leases.leave()
    }

    /// Renews this replica's leases, and takes or gives agents toward an even share.
    pub fn heartbeat(&mut self, running: &[usize], takes: bool) -> Result<Moves, StoreError> {
        let (others, all, mut moves) =
            (self.leases.renew(takes)?, self.leases.all()?, Moves::default());
        let share = self.agents.len().div_ceil(others.len() + 1);
        for (slot, jid) in
            self.agents.iter().enumerate().filter(|(slot, _)| !running.contains(slot))
        {
            let Some(lease) = all.iter().find(|lease| lease.agent == jid.as_str()) else {
                continue;
            };
            self.free_for[slot] =
                if lease.holder == Holder::Nobody { self.free_for[slot] + 1 } else { 0 };
            let has_room =
                running.len() + moves.taken.len() < share || self.free_for[slot] > ORPHANED;
            match lease.holder {
                Holder::This => self.leases.release(jid)?,
                Holder::Nobody if takes && has_room => {
                    moves.taken.extend(
                        self.leases
                            .take(jid, lease.epoch)?
                            .map(|epoch| (slot, self.leases.store(slot, epoch))),
                    );
                }
                _ => {}
            }
        }
        let holds = |other: &String| {
            all.iter().filter(|lease| lease.holder == Holder::Other(other.clone())).count()
        };
        if running.len() > share && others.iter().any(|other| holds(other) < share) {
            moves.to_give = running.iter().copied().min();
        }
        Ok(moves)
    }
}
