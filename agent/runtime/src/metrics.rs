//! The Prometheus metrics. Counters start at zero with each process.

use std::sync::atomic::AtomicU64;

use prometheus_client::encoding::text::encode;
use prometheus_client::metrics::counter::Counter;
use prometheus_client::metrics::family::Family;
use prometheus_client::metrics::gauge::Gauge;
use prometheus_client::metrics::histogram::Histogram;
use prometheus_client::registry::Registry;

type Labels<const N: usize> = [(&'static str, String); N];
type Times<const N: usize> = Family<Labels<N>, Histogram, fn() -> Histogram>;

pub(crate) struct Metrics {
    registry: Registry,
    pub ready: Family<Labels<1>, Gauge>,
    pub open_queries: Family<Labels<2>, Gauge>,
    pub unsent: Family<Labels<1>, Gauge>,
    pub unposted: Family<Labels<2>, Gauge>,
    pub quarantined: Family<Labels<2>, Gauge>,
    pub conversations: Family<Labels<2>, Gauge>,
    pub cost: Family<Labels<2>, Gauge<f64, AtomicU64>>,
    pub set_aside: Family<Labels<2>, Counter>,
    pub events: Family<Labels<3>, Counter>,
    pub response_seconds: Times<2>,
    pub model_calls: Family<Labels<2>, Counter>,
    pub model_seconds: Family<Labels<1>, Counter<f64, AtomicU64>>,
    pub tokens: Family<Labels<2>, Counter>,
    pub tool_runs: Family<Labels<2>, Counter>,
}

impl Default for Metrics {
    fn default() -> Self {
        let mut registry = Registry::with_prefix("handraise");
        macro_rules! register {
            ($name:literal, $help:literal) => {
                register!($name, $help, Family::default())
            };
            ($name:literal, $help:literal, $metric:expr) => {{
                let metric = $metric;
                registry.register($name, $help, Clone::clone(&metric));
                metric
            }};
        }
        let times = || {
            Histogram::new([5.0, 15.0, 30.0, 60.0, 120.0, 300.0, 900.0, 3600.0, 14_400.0, 86_400.0])
        };
        Self {
            ready: register!(
                "agent_ready",
                "1 if the agent is logged in and its store takes writes"
            ),
            open_queries: register!("open_queries", "Queries that wait for someone"),
            unsent: register!("unsent_stanzas", "Stanzas that the server has not acknowledged"),
            unposted: register!("webhook_backlog", "Events that a webhook has yet to take"),
            quarantined: register!(
                "quarantined",
                "Things that have been set aside and are still kept"
            ),
            conversations: register!(
                "conversations_last_day",
                "Figures on the conversations that began in the last 24 hours"
            ),
            cost: register!("model_cost_last_day", "What the tokens of the last 24 hours cost"),
            set_aside: register!("set_aside", "Events and stored rows that could not be handled"),
            events: register!("query_events", "Steps in the histories of queries"),
            response_seconds: register!(
                "response_seconds",
                "From a query's opening to its answer or decision",
                Times::new_with_constructor(times)
            ),
            model_calls: register!("model_calls", "Calls to a model, retries included"),
            model_seconds: register!("model_seconds", "Time that those calls took"),
            tokens: register!("model_tokens", "Tokens, as the model's server reports them"),
            tool_runs: register!("tool_runs", "Runs of tools, by how they ended"),
            registry,
        }
    }
}

impl Metrics {
    pub fn text(&self) -> String {
        let mut text = String::new();
        // Writing to a string cannot fail.
        let _ = encode(&mut text, &self.registry);
        text
    }
}

/// The encoder writes values as they are, and a model's name may hold anything.
pub(crate) fn labels<const N: usize>(pairs: [(&'static str, &str); N]) -> Labels<N> {
    pairs.map(|(name, value)| (name, value.replace(['\\', '"', '\n'], "_")))
}
