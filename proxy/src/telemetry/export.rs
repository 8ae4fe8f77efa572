//! Where telemetry goes: over OTLP as the standard `OTEL_*` variables say, and to Prometheus.
//!
//! Exporters have threads and bounded queues of their own, so a dead collector slows no query.

use std::time::Duration;

use anyhow::{Context, bail};
use opentelemetry::trace::TracerProvider;
use opentelemetry::{KeyValue, global};
use opentelemetry_otlp::{MetricExporter, SpanExporter};
use opentelemetry_sdk::Resource;
use opentelemetry_sdk::metrics::SdkMeterProvider;
use opentelemetry_sdk::trace::SdkTracerProvider;
use prometheus::Registry;
use tracing_subscriber::Layer;
use tracing_subscriber::filter::filter_fn;

use super::SPANS;

const NAME: &str = "dq-proxy";
/// For what is still queued when the proxy stops.
const LAST_EXPORT: Duration = Duration::from_secs(2);

#[derive(Default)]
pub struct Telemetry {
    traces: Option<SdkTracerProvider>,
    metrics: Option<SdkMeterProvider>,
}

impl Telemetry {
    /// Metrics are also kept in `prometheus`, if it is given.
    pub fn start(prometheus: Option<&Registry>) -> anyhow::Result<Self> {
        let mut telemetry = Self::default();
        let resource = resource();
        if is_wanted("TRACES")? {
            let exporter = SpanExporter::builder().build().context("OTLP traces")?;
            let provider = SdkTracerProvider::builder().with_resource(resource.clone());
            telemetry.traces = Some(provider.with_batch_exporter(exporter).build());
        }
        let over_otlp = is_wanted("METRICS")?;
        if over_otlp || prometheus.is_some() {
            let mut provider = SdkMeterProvider::builder().with_resource(resource);
            if over_otlp {
                let exporter = MetricExporter::builder().build().context("OTLP metrics")?;
                provider = provider.with_periodic_exporter(exporter);
            }
            if let Some(registry) = prometheus {
                let reader = opentelemetry_prometheus::exporter().scope_info_enabled(false);
                provider = provider.with_reader(reader.with_registry(registry.clone()).build()?);
            }
            global::set_meter_provider(telemetry.metrics.insert(provider.build()).clone());
        }
        Ok(telemetry)
    }

    pub fn span_layer(&self) -> Option<impl Layer<tracing_subscriber::Registry> + use<>> {
        let layer = tracing_opentelemetry::layer()
            .with_tracer(self.traces.as_ref()?.tracer(NAME))
            .with_location(false)
            .with_target(false)
            .with_threads(false)
            .with_tracked_inactivity(false);
        Some(layer.with_filter(filter_fn(|it| it.is_span() && it.target() == SPANS)))
    }

    pub fn stop(self) {
        // The SDK's own waits are longer, and one of them cannot be set.
        let (done, all_done) = std::sync::mpsc::channel::<()>();
        let also_done = done.clone();
        std::thread::spawn(move || (self.traces.map(|it| it.shutdown()), done));
        std::thread::spawn(move || (self.metrics.map(|it| it.shutdown()), also_done));
        let _ = all_done.recv_timeout(LAST_EXPORT);
    }
}

fn variable(name: &str) -> Option<String> {
    let value = std::env::var(name).ok()?.trim().to_ascii_lowercase();
    (!value.is_empty()).then_some(value)
}

/// The specification's default is to export to localhost. dq exports only when it is told to.
fn is_wanted(signal: &str) -> anyhow::Result<bool> {
    let setting = |name: &str| {
        [format!("OTEL_EXPORTER_OTLP_{signal}_{name}"), format!("OTEL_EXPORTER_OTLP_{name}")]
            .into_iter()
            .find_map(|name| Some((variable(&name)?, name)))
    };
    if variable("OTEL_SDK_DISABLED").as_deref() == Some("true") {
        return Ok(false);
    }
    let exporter = format!("OTEL_{signal}_EXPORTER");
    let wanted = match variable(&exporter).as_deref() {
        None => setting("ENDPOINT").is_some(),
        Some("otlp") => true,
        Some("none") => false,
        Some(other) => bail!("{exporter} is `{other}`, and dq has only `otlp` and `none`"),
    };
    match setting("PROTOCOL") {
        Some((protocol, name)) if wanted && protocol != "http/protobuf" => bail!(
            "{name} is `{protocol}`, and dq speaks only `http/protobuf`, which collectors take on port 4318"
        ),
        _ => Ok(wanted),
    }
}

fn resource() -> Resource {
    let own = [
        KeyValue::new("service.name", NAME),
        KeyValue::new("service.version", env!("CARGO_PKG_VERSION")),
        // Without it, the metrics of replicas would overwrite each other.
        KeyValue::new("service.instance.id", uuid::Uuid::now_v7().to_string()),
    ];
    let from_environment = Resource::builder().build();
    let unset = |it: &KeyValue| {
        from_environment.get(&it.key).is_none_or(|set| set.as_str().starts_with("unknown_service"))
    };
    Resource::builder().with_attributes(own.into_iter().filter(unset)).build()
}
