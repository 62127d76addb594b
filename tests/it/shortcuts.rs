//! What saves work must change no result: each shortcut is compared with the long way round.

use homeostat::engine::{Engine, EngineSettings, State};
use homeostat::telemetry::exposition::{self, ExpositionFormat, Timing};
use homeostat::telemetry::otlp::{Encoding, decode_metrics, decode_traces};
use homeostat::telemetry::remote_write::{Version, decode};
use homeostat::telemetry::{Batch, Malformed, Protocol, ResourceScope, Sample, Value};
use proptest::collection::vec;
use proptest::prelude::*;
use proptest::sample::select;

use crate::properties::seeded;
use crate::support::wire::*;
use crate::support::*;

/// Every sample that was sent, whether it has a row of its own or came along with an earlier bucket.
fn spelled_out(batch: &Batch) -> Vec<String> {
    let lines = |sample: Sample<'_>| {
        let (mut series, point) = (sample.describe(&Default::default()), sample.point());
        if let Value::Invalid(why) = point.value {
            return vec![why.to_owned(); 1 + sample.later_buckets().len()];
        }
        let (id, edge) = sample.bucket().map_or((sample.id(), None), |(id, edge)| (id, Some(edge)));
        series.labels.retain(|label, _| label != "le" || edge.is_none());
        let later = sample.later_buckets().iter().map(|&(edge, count)| (Some(edge), Value::Number(count)));
        let line = |rest| format!("{id:?} {:?} {series:?} {} {rest:?}", sample.sender(), point.time);
        [(edge, point.value)].into_iter().chain(later).map(line).collect()
    };
    batch.samples().flat_map(lines).collect()
}

/// A name, labels, a value and a second.
type Line = (&'static str, Vec<(&'static str, &'static str)>, f64, u32);

/// Histograms whose lines mostly follow the pattern, and now and then break it in one way.
fn lines() -> impl Strategy<Value = Vec<Line>> {
    let histogram = (select(vec!["v_bucket", "w_bucket", "v"]), select(vec!["a", "b", ""]), vec(0..50_u8, 4));
    let spread = |(name, pod, twists): (&'static str, &'static str, Vec<u8>)| {
        ["0.1", "0.5", "1", "+Inf"].into_iter().zip(twists).map(move |(le, twist)| {
            let mut line: Line = (name, vec![("job", "shop"), ("le", le), ("pod", pod)], f64::from(twist % 3), 0);
            match twist {
                0 => line.1[0].1 = "shoq",
                1 => line.1[1].1 = "high",
                2 => line.1[2].1 = "c",
                3 => line.1.push(("zone", "z")),
                4 => line.1.push(("le", le)),
                5 => line.1[0].0 = "pod",
                6 => line.1.truncate(2),
                7 => line.1.reverse(),
                8 => line.2 = STALE,
                9 => line.2 = -1.0,
                10 => line.2 = 0.5,
                11 => line.3 = 1,
                12 => line = ("v_sum", vec![("job", "shop"), ("pod", pod)], 1.5, 0),
                _ => {}
            }
            line
        })
    };
    vec(histogram, 1..8).prop_map(move |all| all.into_iter().flat_map(spread).collect())
}

fn as_series((name, labels, value, second): &Line, samples: usize) -> Msg {
    let point = if *value == 0.0 { Msg::new() } else { Msg::new().double(1, *value) }.int(2, millis(*second));
    let labels = labels.iter().map(|(name, value)| label(name, value));
    Msg::new().bytes(1, label("__name__", name)).each(1, labels).each(2, vec![point; samples])
}

fn as_text((name, labels, value, second): &Line) -> String {
    let labels: Vec<_> = labels.iter().map(|(name, value)| format!("{name}={value:?}")).collect();
    format!("{name}{{{}}} {value}{}\n", labels.join(","), if *second == 0 { "" } else { " 1000" })
}

fn scraped(text: &str) -> Result<Batch, Malformed> {
    let mut batch = Batch::new(Protocol::Scrape);
    exposition::decode(
        text.as_bytes(),
        ExpositionFormat::Text,
        Timing::Scraped(at(0.0)),
        &mut batch,
        ResourceScope::default(),
    )
    .map(|()| batch)
}

fn attribute(key: &str, value: &str) -> Msg {
    Msg::new().bytes(1, key).bytes(2, Msg::new().bytes(1, value))
}

/// Spans of 100 ms that end at second 1, each with its attributes, from one resource.
fn spans(resource: &[(&str, &str)], all: impl IntoIterator<Item = Vec<(&'static str, String)>>) -> Batch {
    let instant = |seconds: f64| f64::from_bits(at(seconds).nanos().cast_unsigned());
    let span = |attributes: Vec<(&str, String)>| {
        let attributes = attributes.iter().map(|(key, value)| attribute(key, value));
        Msg::new().bytes(5, "GET").double(7, instant(0.9)).double(8, instant(1.0)).each(9, attributes)
    };
    let resource = Msg::new().each(1, resource.iter().map(|(key, value)| attribute(key, value)));
    let spans = Msg::new().bytes(1, resource).bytes(2, Msg::new().each(2, all.into_iter().map(span)));
    decode_traces(&Msg::new().bytes(1, spans).0, Encoding::Protobuf).unwrap()
}

proptest! {
    #![proptest_config(seeded())]

    #[test]
    fn a_request_holds_what_its_series_hold_one_by_one(lines in lines(), samples in vec(select(vec![0, 1, 1, 1, 1, 1, 1, 2]), 32)) {
        let series: Vec<_> = lines.iter().zip(samples).map(|(line, samples)| as_series(line, samples)).collect();
        let read = |series: &[Msg]| spelled_out(&decode(&write_request(series.to_vec()).0, Version::One, Protocol::RemoteWrite).unwrap());
        prop_assert_eq!(read(&series), series.chunks(1).flat_map(read).collect::<Vec<_>>());
    }

    #[test]
    fn a_page_holds_what_its_lines_hold_one_by_one(lines in lines()) {
        let (sound, unsound): (Vec<_>, Vec<_>) = lines.iter().map(as_text).partition(|line| scraped(line).is_ok());
        let read = |text: &String| spelled_out(&scraped(text).unwrap());
        prop_assert_eq!(read(&sound.concat()), sound.iter().flat_map(read).collect::<Vec<_>>());
        prop_assert!(unsound.into_iter().all(|line| scraped(&(sound.concat() + &line)).is_err()));
    }

    #[test]
    fn a_histograms_parts_may_be_discovered_in_any_order(
        order in Just(Vec::from_iter(0..12)).prop_shuffle(),
        in_a_request in 1..6_usize,
        buckets in select(vec!["v_seconds_bucket", "V_SECONDS_BUCKET"]),
    ) {
        let parts = [(buckets, "0.1", 10), (buckets, "0.5", 96), (buckets, "1", 99), (buckets, "+Inf", 100), ("v_seconds_sum", "", 30), ("v_seconds_count", "", 100)];
        let mut sim = Sim::load(&file(&[metric("v_p95 < 1 s", ""), metric("v_mean < 1 s", "")], ""), EngineSettings::default());
        for round in 0..3 {
            for request in order.chunks(in_a_request) {
                let series = request.iter().map(|index: &usize| {
                    let (name, le, rise) = parts[index % 6];
                    let labels = vec![("le", le), ("pod", ["a", "b"][index / 6]), ("requirement", KEY)];
                    as_series(&(name, labels, f64::from(rise * round), round * 15), 1)
                });
                let batch = decode(&write_request(series).0, Version::One, Protocol::RemoteWrite).unwrap();
                sim.engine.ingest(&batch, at(f64::from(round * 15)));
            }
            sim.run_to(round * 15 + 14);
        }
        let rows = sim.rows();
        prop_assert_eq!((rows[0].samples, rows[0].low, rows[0].high), (400, Some(0.1), Some(0.5)));
        prop_assert_eq!(rows[1].value, Some(0.3));
    }

    #[test]
    fn a_span_counts_wherever_trying_it_on_every_objective_says(
        exports in vec((vec(some_label(), 0..3), vec(vec(some_label(), 0..4), 1..10)), 1..6),
    ) {
        let blocks = [
            r#"select: 'span_duration{http_route="a"}'"#,
            r#"select: 'span_duration{http_route="a", tier="b"}'"#,
            r#"select: 'span_duration{tier=~"a|b", job!="a"}', by: [instance]"#,
            r#"select: 'span_duration{tier=""}', by: [pod]"#,
        ];
        let metrics = blocks.iter().zip(0..).map(|(block, index)| metric(&format!("m{index}_p95 < 9 s"), &format!("telemetry: {{{block}}}")));
        let text = file(&metrics.chain([metric("span_duration_max < 9 s", "")]).collect::<Vec<_>>(), "");
        let (mut sim, model, mut expected) = (Sim::load(&text, EngineSettings::default()), compile(&text).models.remove(0), std::collections::BTreeMap::new());
        for (resource, all) in &exports {
            let batch = spans(resource, all.iter().map(|span| span.iter().map(|(key, value)| (*key, value.to_string())).collect()));
            for series in batch.samples().map(|sample| sample.describe(&Default::default())) {
                for objective in &model.objectives {
                    objective.bind(&model, &series).into_iter().for_each(|it| *expected.entry((objective.name.clone(), it.group)).or_insert(0) += 1);
                }
            }
            sim.deliver(1, &batch);
        }
        let found = sim.rows().into_iter().filter(|row| row.samples > 0).map(|row| ((row.name, row.group), row.samples));
        prop_assert_eq!(found.collect::<std::collections::BTreeMap<_, _>>(), expected);
    }
}

fn some_label() -> impl Strategy<Value = (&'static str, &'static str)> {
    let names =
        ["http.route", "http_route", "tier", "pod", "env", "service.name", "service.instance.id", "req", "other"];
    (select(names.to_vec()), select(vec!["a", "b", KEY]))
}

#[test]
fn a_histograms_later_buckets_come_along_with_its_first() {
    let histogram = |pod| ["1", "2", "+Inf"].map(|le| ("v_bucket", vec![("le", le), ("pod", pod)], 3.0, 0));
    let lines = [histogram("a"), histogram("b")].concat();
    let written =
        decode(&write_request(lines.iter().map(|it| as_series(it, 1))).0, Version::One, Protocol::RemoteWrite);
    for batch in [written.unwrap(), scraped(&lines.iter().map(as_text).collect::<String>()).unwrap()] {
        let last = batch.samples().last().unwrap();
        assert_eq!((batch.len(), last.later_buckets()), (6, &[(2.0, 3.0), (f64::INFINITY, 3.0)][..]));
    }
}

#[test]
fn the_buckets_of_one_shard_come_along_in_any_order() {
    let bucket = |(le, pod)| ("v_bucket", vec![("le", le), ("pod", pod)], 3.0, 0);
    let lines = [("1", "a"), ("2", "a"), ("+Inf", "a"), ("2", "b"), ("1", "b"), ("+Inf", "b")].map(bucket);
    let request = write_request(lines.iter().map(|it| as_series(it, 1)));
    let batch = decode(&request.0, Version::One, Protocol::RemoteWrite).unwrap();
    assert_eq!(batch.samples().last().unwrap().later_buckets(), [(1.0, 3.0), (f64::INFINITY, 3.0)]);
}

#[test]
fn series_and_spans_that_never_repeat_cost_no_memory() {
    let selecting = |name, select| metric(name, &format!("telemetry: {{select: '{select}'}}"));
    let metrics = [
        metric("load < 9 x", ""),
        selecting("a < 9 x", r#"size{tier="web"}"#),
        selecting("b_max < 9 s", "span_duration"),
    ];
    let mut engine = Engine::new(compile(&file(&metrics, "")).models, EngineSettings::default(), at(0.0));
    let batches = |ids: std::ops::Range<u32>| {
        let lines = ["other", "load requirement=REQ-NFR-PERF-999", "size tier=db"];
        let series = ids.clone().flat_map(|id| lines.map(|line| sample(&format!("{line} id={id}"), 1, 1)));
        let written = decode(&write_request(series).0, Version::One, Protocol::RemoteWrite).unwrap();
        [written, spans(&[], ids.map(|id| vec![("id", id.to_string())]))]
    };
    let mut take = |batches: &[Batch]| batches.iter().for_each(|batch| drop(engine.ingest(batch, at(1.0))));
    // These fill the sample that `series` lists. Later ones can only take the place of one in it.
    take(&batches(1000..4000));
    let [series, spans] = batches(4000..5000).map(|batch| [batch]);
    let grown = allocation_counter::measure(|| take(&series));
    assert!(grown.count_current <= 1 && grown.bytes_current <= 16, "{grown:?}");
    assert_eq!(allocation_counter::measure(|| take(&spans)).count_total, 0);
    assert_eq!((engine.counts().unmatched, engine.counts().used), (12_000, 4000));
}

#[test]
fn an_early_look_sees_a_missed_target_and_changes_nothing() {
    let mut sim = Sim::with("load < 9 x", "", "acceptable_range: {warning: load > 5}");
    let mut glances = Vec::new();
    for (second, load) in (0..).zip([1, 2, 6, 7, 10, 11, 1]) {
        let verdict = |sim: &Sim| (sim.state(), sim.value(), sim.row().alert);
        let (before, time) = (verdict(&sim), f64::from(second) + 0.5);
        sim.engine.ingest(&batch([gauge("load", load)], at(time)), at(time));
        glances.push(sim.engine.has_worsened(at(time)));
        assert_eq!((sim.engine.has_worsened(at(time)), verdict(&sim)), (false, before));
        sim.run_to(second + 1);
    }
    assert_eq!((glances, sim.state()), (vec![false, false, false, false, true, false, false], State::Ok));
}

#[test]
fn otlp_fields_may_come_in_any_order_packed_or_not() {
    let fixed = f64::from_bits;
    let point = Msg::new()
        .double(7, 5.0)
        .double(6, fixed(2))
        .bytes(9, attribute("a", "b"))
        .double(6, fixed(1))
        .double(3, fixed(7));
    let histogram = Msg::new().int(2, 1).bytes(1, point);
    let scope = Msg::new()
        .bytes(2, Msg::new().bytes(9, histogram).bytes(3, "ms").bytes(1, "m"))
        .bytes(1, Msg::new().bytes(1, "s"));
    let request = Msg::new().bytes(1, Msg::new().bytes(2, scope).bytes(1, Msg::new().bytes(1, attribute("c", "d"))));
    let json = r#"{"resourceMetrics":[{"resource":{"attributes":[{"key":"c","value":{"stringValue":"d"}}]},"scopeMetrics":[{"scope":{"name":"s"},
        "metrics":[{"name":"m","unit":"ms","histogram":{"aggregationTemporality":1,"dataPoints":[{"timeUnixNano":7,
        "explicitBounds":[5],"bucketCounts":[2,1],"attributes":[{"key":"a","value":{"stringValue":"b"}}]}]}}]}]}]}"#;
    let found = spelled_out(&decode_metrics(&request.0, Encoding::Protobuf).unwrap());
    assert_eq!(found, spelled_out(&decode_metrics(json.as_bytes(), Encoding::Json).unwrap()));
    assert!(
        found[0].contains(r#"{"a": "b", "c": "d", "otel_scope_name": "s"}"#) && found[0].contains("count: 3.0"),
        "{found:?}"
    );
    assert!((1..request.0.len()).all(|length| decode_metrics(&request.0[..length], Encoding::Protobuf).is_err()));
}

#[test]
fn otlp_that_is_too_deep_or_has_too_many_buckets_is_refused() {
    let refusal = |field, data: Msg| {
        let metrics = Msg::new().bytes(2, Msg::new().bytes(2, Msg::new().bytes(field, Msg::new().bytes(1, data))));
        decode_metrics(&Msg::new().bytes(1, metrics).0, Encoding::Protobuf).unwrap_err().0
    };
    let nested = (0..1000).fold(Msg::new(), |value, _| Msg::new().bytes(5, Msg::new().bytes(1, value)));
    assert!(refusal(5, Msg::new().bytes(7, Msg::new().bytes(2, nested))).contains("too deep"));
    assert!(refusal(10, Msg::new().bytes(8, Msg::new().bytes(2, vec![1; 2 << 20]))).contains("buckets"));
}

#[test]
fn a_large_group_that_is_well_rests_and_pages_no_later() {
    let fleet_of = |pods| {
        let mut sim =
            Sim::with("success >= 95 percent", "telemetry: {window: 5m, select: requests, bad: '{code=\"500\"}'}", "");
        let mut ages = Vec::new();
        for second in 1..140 {
            let code = if second <= 100 { "200" } else { "500" };
            let point =
                |pod: u32| delta("requests", 320 / pods).label("code", code).start(second - 1).from(&pod.to_string());
            ages.push(
                at(second.into()).since(sim.send(second, (0..pods).map(point)).row().data_time.unwrap()).as_secs(),
            );
        }
        (sim.alerts(), ages.into_iter().take(100).max(), sim.run_to(150).row().samples)
    };
    let (small, large) = (fleet_of(4), fleet_of(32));
    assert_eq!((small.0.len(), small.1), (1, Some(0)));
    assert_eq!(large, (small.0, Some(4), small.2));
}
