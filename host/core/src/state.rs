/// Where a processor is in its life.
#[derive(Clone, Copy, Debug, Eq, PartialEq)]
pub enum State {
    Starting,
    Running,
    Rebalancing,
    Paused,
    Stopping,
    Stopped,
    Failed,
}

impl State {
    pub const ALL: [Self; 7] = [
        Self::Starting,
        Self::Running,
        Self::Rebalancing,
        Self::Paused,
        Self::Stopping,
        Self::Stopped,
        Self::Failed,
    ];

    /// The legal transitions.
    pub fn successors(self) -> &'static [Self] {
        match self {
            Self::Starting => &[Self::Running, Self::Stopping, Self::Failed],
            Self::Running => &[Self::Rebalancing, Self::Paused, Self::Stopping, Self::Failed],
            Self::Rebalancing => &[Self::Running, Self::Paused, Self::Stopping, Self::Failed],
            Self::Paused => &[Self::Running, Self::Rebalancing, Self::Stopping, Self::Failed],
            Self::Stopping => &[Self::Stopped, Self::Failed],
            Self::Stopped | Self::Failed => &[],
        }
    }

    pub fn name(self) -> &'static str {
        match self {
            Self::Starting => "starting",
            Self::Running => "running",
            Self::Rebalancing => "rebalancing",
            Self::Paused => "paused",
            Self::Stopping => "stopping",
            Self::Stopped => "stopped",
            Self::Failed => "failed",
        }
    }
}
