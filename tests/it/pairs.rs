//! Two replicas that know each other work as one.

use std::time::{Duration, Instant};

use serde_json::Value;

use crate::support::*;

const REQUIREMENTS: usize = 6;

struct Replica {
    monitor: Running,
    /// From its peer to it, and from it to PagerDuty.
    inbound: Link,
    outbound: Link,
}

fn key(index: usize) -> String {
    format!("REQ-NFR-PERF-{:03}", index + 1)
}

fn incident(index: usize) -> String {
    format!("key shop/{}/critical", key(index))
}

fn pair(pager: &Pager, requirements: usize, telemetry: &str) -> [Replica; 2] {
    let inbound = [Link::start(), Link::start()];
    let peers = format!("peers: {{urls: ['http://{}', 'http://{}']}}", inbound[0].address, inbound[1].address);
    inbound.map(|inbound| {
        let (workspace, outbound) = (Workspace::new(), Link::start());
        let text = file(&[metric("load < 100 jobs", &format!("telemetry: {{{telemetry}}}"))], "");
        for key in (0..requirements).map(key) {
            workspace.write(&format!("nfr/{key}.yml"), text.replace(KEY, &key));
        }
        let receiver =
            format!("{{name: p, pagerduty: {{routing_key: key, source: shop, url: 'http://{}'}}}}", outbound.address);
        workspace.write("homeostat.yml", format!("{peers}\nreceivers: [{receiver}]"));
        let replica = Replica { monitor: workspace.start(""), inbound, outbound };
        replica.heal(pager);
        replica
    })
}

impl Replica {
    fn heal(&self, pager: &Pager) {
        self.inbound.lead_to(&self.monitor.url);
        self.outbound.lead_to(&pager.server.address);
    }

    fn kill(&mut self) {
        self.inbound.cut();
        self.monitor.kill();
    }

    fn revive(&mut self, pager: &Pager) {
        self.kill();
        self.monitor = self.monitor.workspace.clone().start("");
        self.heal(pager);
    }

    fn run(&self, line: &str) {
        self.monitor.workspace.ok(&format!("{line} --url {}", self.monitor.url));
    }

    fn silences(&self) -> Vec<Value> {
        self.monitor.get("/api/v1/silences").json::<Value>().unwrap()["silences"].as_array().unwrap().clone()
    }

    /// A pod that is well, and unless its link is lost, one that may be in breach.
    fn hear(&self, breaches: &[bool], has_link: bool) {
        let pods = breaches.iter().enumerate().flat_map(|(index, breaches)| {
            let pod = |name, value| gauge("load", value).label("requirement", &key(index)).from(name);
            [Some(pod("well", 1)), has_link.then(|| pod("other", if *breaches { 150 } else { 1 }))]
        });
        self.monitor.send(pods.flatten());
    }
}

#[test]
fn silences_acknowledgements_and_closings_reach_a_replica_that_was_down() {
    let pager = Pager::start();
    let [a, mut b] = pair(&pager, 2, "window: 1s");
    for replica in [&a, &b] {
        replica.hear(&[true, true], true);
        replica.monitor.wait_for("alert", "critical");
    }
    a.run(&format!("silence add {KEY} --group environment=old --for 1h --reason first"));
    eventually(|| (b.silences() == a.silences()).then_some(()));

    b.kill();
    a.run("silence expire 1");
    a.run(&format!("silence add {KEY} --group environment=new --for 1h --reason second"));
    a.run(&format!("alert ack {KEY}"));
    eventually(|| (a.monitor.status()["requirements"][1]["state"] == "no_data").then_some(()));
    a.run(&format!("alert close {}", key(1)));
    b.revive(&pager);
    eventually(|| {
        let status = b.monitor.status();
        let [acknowledged, closed] = [0, 1].map(|index| &status["requirements"][index]["metrics"][0]);
        (b.silences() == a.silences()
            && acknowledged["acknowledged"]["by"] == "tester"
            && closed["alert"] != "critical")
            .then_some(())
    });
    assert_eq!(b.silences().iter().map(|it| it["reason"].as_str().unwrap()).collect::<Vec<_>>(), ["second"]);
    pager.comes_to_have(&[&incident(0)]);
}

/// Both hear a breach, and then the first loses its link to the breaching pod until it sees a recovery.
fn lose_the_pod([a, b]: &[Replica; 2], pager: &Pager) {
    let alert = |replica: &Replica| replica.monitor.status()["requirements"][0]["metrics"][0]["alert"].take();
    let knows = |replica: &Replica| replica.monitor.get("/api/v1/replica").text().unwrap().contains("critical");
    eventually(|| {
        [a, b].iter().for_each(|replica| replica.hear(&[true], true));
        (pager.open() == [incident(0)] && knows(a) && knows(b)).then_some(())
    });
    eventually(|| {
        a.hear(&[true], false);
        b.hear(&[true], true);
        std::thread::sleep(Duration::from_millis(200));
        alert(a).is_null().then_some(())
    });
}

#[test]
fn a_replica_that_loses_the_breaching_pod_leaves_the_incident_to_its_peer() {
    let pager = Pager::start();
    let mut replicas = pair(&pager, 1, "window: 2s, clear_after: 0s");
    lose_the_pod(&replicas, &pager);
    eventually(|| (replicas[0].monitor.own("homeostat_outbox_depth") == 1.0).then_some(()));
    replicas[0].revive(&pager);
    std::thread::sleep(Duration::from_secs(1));
    assert_eq!(pager.open(), [incident(0)]);
    eventually(|| {
        replicas.iter().for_each(|replica| replica.hear(&[false], true));
        pager.open().is_empty().then_some(())
    });
    assert_eq!(pager.opened(), 1);
}

#[test]
fn an_all_clear_from_a_replica_that_cannot_see_its_peer_is_undone_at_once() {
    let pager = Pager::start();
    let mut replicas = pair(&pager, 1, "window: 2s, clear_after: 0s");
    replicas[1].inbound.cut();
    replicas[0].revive(&pager);
    lose_the_pod(&replicas, &pager);
    eventually(|| {
        replicas[1].hear(&[true], true);
        (pager.opened() == 2 && pager.open() == [incident(0)]).then_some(())
    });
}

#[test]
fn a_replica_that_missed_the_recovery_neither_pages_again_nor_hands_on_its_acknowledgement() {
    let pager = Pager::start();
    let [a, mut b] = pair(&pager, 2, "clear_after: 0s, aggregate: last");
    [&a, &b].iter().for_each(|replica| replica.hear(&[true, true], true));
    eventually(|| (pager.server.seen().len() == 4).then_some(()));
    b.run(&format!("alert ack {KEY}"));
    a.monitor.wait_for("acknowledged", b.monitor.wait_for("alert", "critical")["acknowledged"].take());
    b.kill();
    a.hear(&[false, false], true);
    pager.comes_to_have(&[]);
    a.hear(&[true, false], true);
    pager.comes_to_have(&[&incident(0)]);
    b.revive(&pager);
    std::thread::sleep(Duration::from_secs(6));
    assert_eq!(
        (pager.open(), &a.monitor.wait_for("alert", "critical")["acknowledged"]),
        (vec![incident(0)], &Value::Null)
    );
}

#[test]
fn a_closing_closes_once() {
    let pager = Pager::start();
    let replicas = pair(&pager, 1, "window: 1s, no_data: critical");
    replicas.iter().for_each(|replica| replica.hear(&[false], true));
    for replica in &replicas {
        replica.monitor.wait_for("alert", "no_data");
    }
    replicas[0].run(&format!("alert close {KEY}"));
    std::thread::sleep(Duration::from_secs(7));
    let closings = replicas.each_ref().map(|replica| replica.monitor.log().matches("reason=\"closed\"").count());
    assert_eq!(closings, [1, 1]);
}

#[test]
#[ignore = "takes a minute"]
fn monitors_that_nothing_tells_apart_reopen_their_incident_within_a_minute() {
    let pager = Pager::start();
    let monitors = [(); 2].map(|()| {
        let workspace = Workspace::holding(&file(&[metric("load < 100 jobs", "telemetry: {clear_after: 0s}")], ""));
        workspace.write("homeostat.yml", format!("receivers: [{}]", pager.as_receiver("pager", "")));
        let monitor = workspace.start("");
        monitor.send([gauge("load", 150)]);
        monitor
    });
    pager.server.request(1);
    monitors[0].send([gauge("load", 1)]);
    pager.comes_to_have(&[]);
    let ended = Instant::now();
    while pager.open().is_empty() {
        assert!(ended.elapsed() < Duration::from_secs(60));
        std::thread::sleep(Duration::from_millis(200));
    }
}

#[derive(Clone, Copy, Debug, PartialEq)]
enum Trouble {
    Killed,
    LosesPod,
    LosesPager,
    LosesPeer,
}

/// In each spell one replica has some troubles, and the other has none but for the loss of its peer.
#[test]
#[ignore = "takes two minutes"]
fn a_pair_that_is_killed_partitioned_and_healed_leaves_no_breach_without_an_incident() {
    let seed = std::env::var("HOMEOSTAT_SEED").map_or(1, |seed| seed.parse().unwrap());
    let (pager, mut random) = (Pager::start(), fastrand::Rng::with_seed(seed));
    let mut replicas = pair(&pager, REQUIREMENTS, "window: 2s, clear_after: 1s");
    let mut breaches = [true; REQUIREMENTS];
    let (mut covered_at, mut longest) = ([Instant::now(); REQUIREMENTS], Duration::ZERO);
    let long_partition = random.usize(2..6);
    for spell in 0..8 {
        let all = [Trouble::Killed, Trouble::LosesPod, Trouble::LosesPager, Trouble::LosesPeer];
        let (troubles, seconds): (Vec<_>, _) = match spell == long_partition {
            true => (vec![Trouble::LosesPod, Trouble::LosesPeer], 70),
            false => (all.into_iter().filter(|_| random.bool()).collect(), random.u64(3..9)),
        };
        let troubled = random.usize(..2);
        for trouble in &troubles {
            match trouble {
                Trouble::Killed => replicas[troubled].kill(),
                Trouble::LosesPager => replicas[troubled].outbound.cut(),
                Trouble::LosesPeer => replicas.iter().for_each(|replica| replica.inbound.cut()),
                Trouble::LosesPod => {}
            }
        }
        let began = Instant::now();
        while began.elapsed().as_secs() < seconds {
            // The first two breaches last throughout.
            breaches[random.usize(2..REQUIREMENTS)] ^= random.u8(..8) == 0;
            for (index, replica) in replicas.iter().enumerate() {
                let has = |trouble| index == troubled && troubles.contains(&trouble);
                if !has(Trouble::Killed) {
                    replica.hear(&breaches, !has(Trouble::LosesPod));
                }
            }
            std::thread::sleep(Duration::from_millis(400));
            for (index, covered_at) in covered_at.iter_mut().enumerate() {
                longest = longest.max(covered_at.elapsed());
                assert!(longest < Duration::from_secs(60), "seed {seed}, spell {spell}: {troubles:?}, {}", key(index));
                if !breaches[index] || pager.open().contains(&incident(index)) {
                    *covered_at = Instant::now();
                }
            }
        }
        if troubles.contains(&Trouble::Killed) {
            replicas[troubled].revive(&pager);
        }
        replicas.iter().for_each(|replica| replica.heal(&pager));
    }
    println!("the longest time without an incident was {longest:?}, and {} were opened", pager.opened());
    // A restart ends the pause between retries.
    replicas.iter_mut().for_each(|replica| replica.revive(&pager));
    eventually(|| {
        replicas.iter().for_each(|replica| replica.hear(&[false; REQUIREMENTS], true));
        std::thread::sleep(Duration::from_millis(200));
        pager.open().is_empty().then_some(())
    });
}

#[test]
fn a_replica_that_was_down_pages_for_nothing_that_was_closed_meanwhile() {
    let pager = Pager::start();
    let [a, mut b] = pair(&pager, 2, "window: 5s, no_data: critical");
    let report = |replica: &Replica, places: &[&str]| {
        let load = |index, place| gauge("load", 1).label("requirement", &key(index)).resource("env", place);
        replica.monitor.send(places.iter().flat_map(|place| [load(0, place), load(1, place)]));
        std::thread::sleep(Duration::from_millis(200));
    };
    [&a, &b].iter().for_each(|replica| report(replica, &["east", "west"]));
    b.kill();
    eventually(|| {
        report(&a, &["west"]);
        (pager.open().len() == 2).then_some(())
    });
    // On a busy machine this takes longer than the window, and west must not fall silent meanwhile.
    std::thread::scope(|scope| {
        let reviving = scope.spawn(|| {
            a.run("alert close --match '{environment=\"east\"}'");
            b.revive(&pager);
        });
        while !reviving.is_finished() {
            report(&a, &["west"]);
        }
    });
    eventually(|| {
        [&a, &b].iter().for_each(|replica| report(replica, &["west"]));
        (b.monitor.log().matches("reason=\"closed\"").count() == 2).then_some(())
    });
    assert_eq!((pager.open().len(), pager.opened()), (0, 2), "{:?}", pager.open());
}
