//! What a seed makes up: a fleet, what happens to it, and what goes wrong with its telemetry. Times are in milliseconds.

use std::collections::BTreeSet;
use std::ops::Range;

use fastrand::Rng;

use crate::support::{file, metric};

pub const SECOND: i64 = 1000;
pub const WORKERS: u64 = 2;
pub const MINUTE: i64 = 60 * SECOND;

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Goal {
    SuccessRate,
    Percentile,
    Throughput,
    ErrorCount,
    WorstGauge,
    SumOfGauges,
}

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Transport {
    OtlpDelta,
    OtlpCumulative,
    Spans,
    RemoteWrite,
    Scrape,
}

/// What its senders are like.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Fleet {
    Plain,
    /// The pods have one resource.
    SharedIdentity,
    /// Each scrape of a pod reaches one of its workers, which have totals of their own from long ago.
    WorkerPools,
    /// The pods send quantiles in place of buckets, also for a route that is idle.
    Summaries,
}

#[derive(Clone, Debug)]
pub struct Pod {
    pub life: Range<i64>,
    pub per_second: f64,
    /// The share of its requests that are bad while the service is well.
    pub bad_share: f64,
    /// How far its clock is ahead.
    pub skew: i64,
    pub is_stalled: bool,
}

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Stalled {
    All,
    SomePods,
    OneShard,
}

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum ClockTrouble {
    /// The first pod's first report from this time on is stamped so far ahead.
    Stray(i64, i64),
    /// At this time the first pod's clock steps by so much. For remote write, that is the clock of all.
    SenderStep(i64, i64),
    HostStep(i64, i64),
}

impl ClockTrouble {
    pub fn time(self) -> i64 {
        let (Self::Stray(time, _) | Self::SenderStep(time, _) | Self::HostStep(time, _)) = self;
        time
    }
}

#[derive(Clone, Debug)]
pub struct Scenario {
    pub fleet: Fleet,
    pub goal: Goal,
    pub transport: Transport,
    pub window: i64,
    pub interval: i64,
    pub length: i64,
    pub pods: Vec<Pod>,
    /// How many pods run at a time, and their requests a second.
    pub size: usize,
    pub per_second: f64,
    pub incident: Option<Range<i64>>,
    pub idle: Option<Range<i64>>,
    /// How long every request takes.
    pub lag: i64,
    pub stall: Option<(Stalled, Range<i64>)>,
    pub clock: Option<ClockTrouble>,
    /// The monitor does not run, and with `restarts` it comes back from a snapshot.
    pub pause: Option<Range<i64>>,
    pub restarts: bool,
    /// When it is killed, and is back at once. Where there are any, the restart after a pause follows a kill too.
    pub kills: Vec<i64>,
    pub retries: bool,
    pub reorders: bool,
}

fn one_of<T: Copy>(rng: &mut Rng, all: &[T]) -> T {
    all[rng.usize(..all.len())]
}

fn span(rng: &mut Rng, start: Range<i64>, length: Range<i64>) -> Range<i64> {
    let start = rng.i64(start);
    start..start + rng.i64(length)
}

fn sometimes<T>(rng: &mut Rng, chance: f64, make: impl FnOnce(&mut Rng) -> T) -> Option<T> {
    (rng.f64() < chance).then(|| make(rng))
}

impl Scenario {
    pub fn new(fleet: Fleet, rng: &mut Rng) -> Self {
        let all = std::iter::repeat_with(|| Self { fleet, ..Self::any(rng) });
        all.filter(Self::suits_its_fleet).find(|it| !it.is_beyond_telling()).unwrap()
    }

    fn suits_its_fleet(&self) -> bool {
        use Transport::*;
        match self.fleet {
            Fleet::Plain => true,
            // Nothing tells which of them is missing, or whose clock is wrong.
            Fleet::SharedIdentity => {
                matches!(self.transport, OtlpDelta | OtlpCumulative)
                    && !self.is_of_gauges()
                    && !self.has_wrong_clock()
                    // Deltas that are equal in time and content are taken for one.
                    && self.pods.iter().map(|pod| pod.life.start % self.interval).collect::<BTreeSet<_>>().len() >= self.size
                    && self.stall.as_ref().is_none_or(|(stalled, _)| *stalled == Stalled::All)
            }
            Fleet::WorkerPools => self.transport == Scrape && !self.is_of_gauges(),
            Fleet::Summaries => matches!(self.transport, Scrape | RemoteWrite) && self.goal == Goal::Percentile,
        }
    }

    fn any(rng: &mut Rng) -> Self {
        use {Goal::*, Transport::*};
        let goal = one_of(rng, &[SuccessRate, Percentile, Throughput, ErrorCount, WorstGauge, SumOfGauges]);
        let transport = match goal {
            WorstGauge | SumOfGauges => {
                one_of(rng, &[OtlpCumulative, OtlpCumulative, RemoteWrite, RemoteWrite, Scrape])
            }
            _ => one_of(rng, &[OtlpDelta, OtlpDelta, OtlpCumulative, RemoteWrite, RemoteWrite, Spans, Scrape]),
        };
        let (window, interval) = match transport {
            Spans => one_of(rng, &[(40, 2), (60, 5)]),
            _ => one_of(rng, &[(40, 2), (60, 5), (90, 10), (120, 15)]),
        };
        let (window, interval) = (window * SECOND, interval * SECOND);
        let (size, length) = (rng.usize(1..=4), window * 7);
        let per_pod = if transport == Spans { 4.0 } else { 100.0 };
        let is_sent = transport != Scrape;
        let lag = sometimes(rng, 0.15, |rng| rng.i64(5 * SECOND..window)).filter(|_| is_sent).unwrap_or(0);
        // Nothing can miss a sender that has never been seen.
        let early = lag + interval * 5 + 6 * SECOND..window * 3;
        let stall =
            sometimes(rng, 0.7, |rng| match one_of(rng, &[Stalled::All, Stalled::SomePods, Stalled::OneShard]) {
                Stalled::All => (Stalled::All, span(rng, early.clone(), interval..window * 5 / 2)),
                // Any longer, and they have rightly gone.
                part => {
                    let part = if transport == RemoteWrite { part } else { Stalled::SomePods };
                    (part, span(rng, early.clone(), interval..window - interval * 2 - 12 * SECOND))
                }
            });
        let clock = sometimes(rng, 0.45, |rng| {
            let (time, by) = (rng.i64(early.clone()), rng.i64(window * 2..60 * MINUTE));
            let step = if rng.bool() { by } else { -by };
            let of_senders = [ClockTrouble::Stray(time, by), ClockTrouble::SenderStep(time, step)];
            if is_sent && rng.bool() { one_of(rng, &of_senders) } else { ClockTrouble::HostStep(time, step) }
        });
        let is_share = matches!(goal, SuccessRate | Percentile);
        let mut scenario = Self {
            fleet: Fleet::Plain,
            goal,
            transport,
            window,
            interval,
            length,
            pods: Vec::new(),
            size,
            per_second: per_pod * size as f64,
            incident: sometimes(rng, 0.5, |rng| span(rng, window * 3 / 2..window * 3, window * 3 / 2..window * 3)),
            idle: None,
            lag,
            stall: stall.filter(|_| is_sent),
            clock,
            pause: sometimes(rng, 0.15, |rng| span(rng, early.clone(), 2 * SECOND..window)),
            restarts: rng.bool(),
            kills: Vec::new(),
            retries: is_sent && rng.bool(),
            reorders: matches!(transport, OtlpDelta | OtlpCumulative | Spans) && rng.bool(),
        };
        if scenario.incident.is_none() && (is_share || goal == ErrorCount) {
            scenario.idle = sometimes(rng, 0.4, |rng| span(rng, early.clone(), interval..window * 2));
        }
        // Some long stalls hide a whole incident.
        if let (Some((Stalled::All, stall)), None) = (&scenario.stall, &scenario.idle)
            && stall.start % 2 == 0
            && stall.start > lag + window
            && stall.end - stall.start > window * 7 / 4
        {
            let start = stall.start - lag + interval;
            scenario.incident = Some(start..start + window * 3 / 5);
        }
        scenario.add_pods(rng, per_pod, is_share && transport != Spans);
        scenario
    }

    /// Whether the data itself can't tell what happened, so that no monitor could keep the promises.
    fn is_beyond_telling(&self) -> bool {
        let has_rollout = self.has_rollout();
        let backlogs = || self.stall.iter().map(|(_, time)| time).chain(&self.pause);
        let is_near = |backlog: &Range<i64>, time: i64, lead: i64| {
            (backlog.start - self.interval * 3 - lead..backlog.end + 10 * SECOND).contains(&time)
        };
        let is_shuffled = self.reorders && self.stall.is_some();
        [
            // Timestamps that change their clock in a backlog can't be put in order.
            self.clock.is_some_and(|clock| backlogs().any(|it| is_near(it, clock.time(), 40 * SECOND) || is_near(it, clock.time() + self.lag, 40 * SECOND))),
            // A sender that goes missing while it is idle is taken to stay so, and an offset is known only roughly.
            self.idle.as_ref().is_some_and(|idle| {
                self.has_wrong_clock()
                    || matches!(&self.stall, Some((stalled, time)) if *stalled != Stalled::All && is_near(time, idle.end + self.lag, 0))
            }),
            // Shuffled totals and spans leave a fall in throughput at no certain time.
            is_shuffled && self.goal == Goal::Throughput && self.transport != Transport::OtlpDelta,
            // Of shuffled totals and gauges, those that are overtaken are dropped.
            is_shuffled && self.transport == Transport::OtlpCumulative
                && self.incident.as_ref().zip(self.stall.as_ref()).is_some_and(|(incident, (_, stall))| incident.end + self.lag < stall.end + self.window / 2),
            // A pod's last report is lost if its scrape is missed, or if its timestamp needs a next one to confirm it.
            has_rollout && (self.clock.is_some() || (self.transport == Transport::Scrape && self.pause.is_some())),
            // A new pod's backlog says nothing of its clock or, shuffled, of its interval.
            has_rollout && self.has_backlog() && (is_shuffled || self.has_wrong_clock()),
            // A pod that is replaced in a stall is doubt for longer than a short incident there lasts.
            self.incident.as_ref().zip(self.stall.as_ref()).is_some_and(|(incident, (_, stall))| {
                let is_near = |pod: &Pod| (stall.start - self.window - self.lag..incident.end).contains(&pod.life.end);
                incident.end - incident.start < self.window && self.pods.iter().any(is_near)
            }),
            // Of pods that share an identity, nothing says how many reports have yet to come.
            self.fleet == Fleet::SharedIdentity
                && (self.lag > 0 || self.stall.as_ref().is_some_and(|(_, time)| time.end - time.start > self.window)),
            // A worker's last requests may be seen only when those of the others have left the window.
            self.fleet == Fleet::WorkerPools && self.idle.is_some() && self.pods.iter().any(|pod| pod.bad_share > 0.1),
            // Nothing is known of a new pod's series that lie in a stalled shard.
            has_rollout && self.transport == Transport::RemoteWrite && self.stall.as_ref().is_some_and(|(stalled, _)| {
                self.goal == Goal::Percentile || (self.goal == Goal::Throughput && *stalled == Stalled::OneShard)
            }),
        ]
        .contains(&true)
    }

    fn add_pods(&mut self, rng: &mut Rng, per_second: f64, may_be_uneven: bool) {
        let has_skew = self.transport != Transport::Scrape && rng.f64() < 0.25;
        let skew = |rng: &mut Rng| {
            sometimes(rng, 0.6, |rng| rng.i64(-10 * MINUTE..10 * MINUTE)).filter(|_| has_skew).unwrap_or(0)
        };
        let common_skew = skew(rng);
        let rollout = sometimes(rng, 0.35, |rng| rng.i64(self.window..self.window * 4));
        // A small pod that is in breach by itself, in a fleet that is well.
        let has_weak_pod = may_be_uneven && rng.bool();
        for index in 0..self.size + usize::from(has_weak_pod) {
            let is_weak = index == self.size;
            let pod = Pod {
                // Nothing can tell that the first pod ever seen is not the whole fleet.
                life: rng.i64(0..self.interval) + self.interval * 2 * i64::from(is_weak)..self.length,
                per_second: if is_weak { per_second / 20.0 } else { per_second },
                bad_share: if is_weak { 0.3 } else { 0.002 },
                skew: if self.transport == Transport::RemoteWrite { common_skew } else { skew(rng) },
                is_stalled: !is_weak && (index == 0 || rng.bool()),
            };
            match rollout {
                None => self.pods.push(pod),
                Some(start) => {
                    let turn = start + index as i64 * self.interval * 2;
                    let handover = turn - (turn - pod.life.start) % self.interval;
                    self.pods.push(Pod { life: pod.life.start..handover, ..pod.clone() });
                    self.pods.push(Pod { life: handover..self.length, ..pod });
                }
            }
        }
    }

    pub fn add_kills(&mut self, rng: &mut Rng) {
        let is_journaled = self.is_of_gauges() || matches!(self.transport, Transport::OtlpDelta | Transport::Spans);
        // A total catches up only if its pod reports again.
        if rng.f64() < 0.3 && (is_journaled || !self.has_rollout()) {
            // A histogram that still waits for its parts has no baseline yet.
            let started = self.pods.iter().map(|pod| pod.life.start).max().filter(|_| !is_journaled);
            let first = 1 + started.map_or(0, |it| it + self.lag + self.interval * 2 + 12 * SECOND) / SECOND;
            let last = (self.length - self.window) / SECOND;
            self.kills = (0..rng.usize(1..=3)).map(|_| rng.i64(first..last) * SECOND).collect();
        }
    }

    /// The first metric is the goal. The second counts every request of the run.
    pub fn requirement(&self) -> String {
        let (all, bad) = match (self.transport, self.goal) {
            (Transport::Spans, _) => ("span_duration", "span_status=\"error\""),
            (_, Goal::Percentile) => ("latency_count", ""),
            _ => ("requests_total", "code=\"500\""),
        };
        let latency = if self.transport == Transport::Spans { all } else { "latency" };
        let (line, telemetry) = match self.goal {
            Goal::SuccessRate => ("goal >= 90 percent".to_owned(), format!("select: {all}, bad: '{{{bad}}}'")),
            Goal::Percentile => ("goal_p90 < 500 ms".to_owned(), format!("select: {latency}")),
            Goal::Throughput => (format!("goal >= {} per second", self.per_second * 0.7), format!("select: {all}")),
            Goal::ErrorCount => (
                format!("goal < {} errors", self.per_second * (self.window / SECOND) as f64 * 0.1),
                format!("select: '{all}{{{bad}}}', aggregate: count"),
            ),
            Goal::WorstGauge => ("goal < 100 jobs".to_owned(), "select: load".to_owned()),
            Goal::SumOfGauges => (format!("goal >= {} jobs", self.size * 35), "select: load, combine: sum".to_owned()),
        };
        let goal = metric(&line, &format!("telemetry: {{{telemetry}, window: {}s}}", self.window / SECOND));
        let total =
            metric("total < 1e12 requests", &format!("telemetry: {{select: {all}, aggregate: count, window: 1d}}"));
        file(&[goal, total][..if self.is_of_gauges() { 1 } else { 2 }], "")
    }

    pub fn has_rollout(&self) -> bool {
        self.pods.iter().any(|pod| pod.life.end < self.length)
    }

    pub fn has_backlog(&self) -> bool {
        self.stall.is_some() || self.pause.is_some()
    }

    pub fn has_wrong_clock(&self) -> bool {
        self.clock.is_some() || self.pods.iter().any(|pod| pod.skew != 0)
    }

    pub fn is_of_gauges(&self) -> bool {
        matches!(self.goal, Goal::WorstGauge | Goal::SumOfGauges)
    }

    /// All that a pod has to report, by the true time.
    pub fn reports(&self, pod: &Pod, rng: &mut Rng) -> Vec<Report> {
        let (mut good, mut bad, mut worker) = (0.0, 0.0, 0);
        let times = (pod.life.start..=pod.life.end).step_by(self.interval as usize);
        let report = |time: i64| {
            let covered = (time - self.interval).max(pod.life.start)..time;
            let overlap = |other: &Option<Range<i64>>| {
                other.as_ref().map_or(0, |it| (it.end.min(covered.end) - it.start.max(covered.start)).max(0))
            };
            let per_milli = pod.per_second / 1000.0 * (0.95 + rng.f64() / 10.0);
            let well = (covered.end - covered.start - overlap(&self.incident) - overlap(&self.idle)) as f64 * per_milli;
            let ill = overlap(&self.incident) as f64 * per_milli;
            let (ill, ill_share) = if self.goal == Goal::Throughput { (ill * 0.25, 0.0) } else { (ill, 0.75) };
            good += well * (1.0 - pod.bad_share) + ill * (1.0 - ill_share);
            bad += well * pod.bad_share + ill * ill_share;
            let load = match self.incident.as_ref().is_some_and(|it| it.contains(&time)) {
                true if self.goal == Goal::WorstGauge => 150,
                true => 5,
                false => rng.u32(45..55),
            };
            let bad_share =
                if self.incident.as_ref().is_some_and(|it| it.contains(&time)) { 0.75 } else { pod.bad_share };
            // Other fleets draw no number here.
            if self.fleet == Fleet::WorkerPools && rng.u32(..4) > 0 {
                worker = (worker + 1) % WORKERS;
            }
            Report { time, good: good as u64, bad: bad as u64, load, bad_share, worker }
        };
        times.map(report).collect()
    }

    /// How far a pod's clock is ahead when it makes a report.
    pub fn skew_at(&self, index: usize, time: i64) -> i64 {
        let is_touched = index == 0 || self.transport == Transport::RemoteWrite;
        let more = match self.clock {
            Some(ClockTrouble::Stray(from, by)) if index == 0 && (from..from + self.interval).contains(&time) => by,
            Some(ClockTrouble::SenderStep(from, by)) if is_touched && time >= from => by,
            _ if self.transport == Transport::Scrape => self.host_skew_at(time),
            _ => 0,
        };
        self.pods[index].skew + more
    }

    pub fn host_skew_at(&self, time: i64) -> i64 {
        match self.clock {
            Some(ClockTrouble::HostStep(from, by)) if time >= from => by,
            _ => 0,
        }
    }
}

/// A pod's totals since it began, and its gauge.
#[derive(Clone, Copy, Debug, Default)]
pub struct Report {
    pub time: i64,
    pub good: u64,
    pub bad: u64,
    pub load: u32,
    /// Of its latest requests.
    pub bad_share: f64,
    /// The one that a scrape reaches.
    pub worker: u64,
}

impl std::fmt::Display for Scenario {
    fn fmt(&self, out: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        let Self { fleet, goal, transport, window, interval, incident, idle, lag, stall, clock, pause, .. } = self;
        write!(out, "{fleet:?}, {goal:?} over {window} ms, by {transport:?} each {interval} ms")?;
        let all = [
            incident.as_ref().map(|it| format!("incident {it:?}")),
            idle.as_ref().map(|it| format!("idle {it:?}")),
            (*lag > 0).then(|| format!("lag {lag}")),
            stall.as_ref().map(|(stalled, time)| format!("{stalled:?} stalled {time:?}")),
            clock.map(|it| format!("{it:?}")),
            pause.as_ref().map(|it| format!("{} {it:?}", if self.restarts { "restart" } else { "pause" })),
            (!self.kills.is_empty()).then(|| format!("kills {:?}", self.kills)),
            self.retries.then(|| "retries".to_owned()),
            self.reorders.then(|| "reordering".to_owned()),
        ];
        all.into_iter().flatten().try_for_each(|part| write!(out, ", {part}"))?;
        self.pods.iter().try_for_each(|Pod { life, per_second, skew, is_stalled, .. }| {
            let skew = if *skew == 0 { String::new() } else { format!(" skew {skew}") };
            write!(out, " [{life:?} {per_second}/s{skew}{}]", if *is_stalled { " stalls" } else { "" })
        })
    }
}
