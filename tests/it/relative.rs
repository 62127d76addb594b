//! `relative_to`.

use homeostat::engine::State;

use crate::support::*;

const KEPT: &str = "orders_kept >= 50 percent";
const OF_ORDERS: &str = "select: orders, aggregate: rate, window: 1m, relative_to: 10m";

fn orders(sim: &mut Sim, seconds: std::ops::Range<u32>, each: i32) -> &mut Sim {
    sim.every(seconds.step_by(10), |second| [delta("orders", each).start(second - 10).label("shop", "a")])
}

#[test]
fn there_is_no_verdict_until_there_is_a_past_and_that_outlives_a_restart() {
    let mut sim = Sim::fed(KEPT, OF_ORDERS).saved();
    assert_eq!(orders(&mut sim, 10..600, 100).state(), State::InsufficientData);
    assert!(sim.row().message.contains("from 10m ago"));
    assert_near(orders(sim.restart_at(598), 600..800, 100).value(), 100.0, 1e-9);
    assert_near(orders(&mut sim, 800..900, 30).value(), 30.0, 1e-9);
    assert_eq!(Vec::from_iter(sim.alerts().iter().map(|it| it.1)), ["critical"]);
    assert!(sim.row().message.starts_with("orders_kept is 30 percent of its value 10m ago"));
}

#[test]
fn a_group_that_falls_to_nothing_pages_after_its_hold() {
    let mut sim = Sim::fed(KEPT, &format!("{OF_ORDERS}, by: shop, for: 3m"));
    orders(orders(&mut sim, 10..800, 100), 800..1100, 0);
    assert_eq!(sim.alerts().last().map(|it| it.1), Some("critical"));
}

#[test]
fn a_past_of_zero_or_one_that_was_not_seen_gives_no_value() {
    let mut sim = Sim::fed("orders_grown < 200 percent", OF_ORDERS);
    orders(orders(&mut sim, 10..400, 0), 400..900, 100);
    assert_eq!((sim.state(), sim.alerts()), (State::InsufficientData, vec![]));
    let mut sim = Sim::fed("load_grown < 200 percent", "select: load, window: 1m, relative_to: 10m").saved();
    sim.every([0, 10], |_| [gauge("load", 1)]).restart_at(400).every((400..=800).step_by(10), |_| [gauge("load", 5)]);
    assert_eq!(sim.state(), State::InsufficientData);
}

#[test]
fn percentiles_keep_their_bounds_whatever_their_unit() {
    let mut sim = Sim::fed("wait_p95 < 150 percent", "select: wait, window: 1m, relative_to: 2m");
    sim.every((10..200).step_by(10), |_| [histogram("wait", &[100.0, 200.0, 400.0], &[0, 50, 0, 0]).unit("ms")]);
    assert_eq!((sim.state(), sim.row().low, sim.row().high), (State::Ok, Some(50.0), Some(200.0)));
    sim.every((200..280).step_by(10), |_| [histogram("wait", &[0.4, 0.8], &[0, 50, 0]).unit("s")]);
    assert_eq!((sim.state(), sim.row().low, sim.row().high), (State::Critical, Some(200.0), Some(800.0)));
}

#[test]
fn what_has_no_share_of_the_past_is_refused() {
    assert_refused("orders > 5 orders", OF_ORDERS, "gives a share");
    assert_refused(KEPT, "relative_to: 8 days", "a week or less");
    assert_refused(KEPT, "relative_to: 1m", "shorter than the window");
}
