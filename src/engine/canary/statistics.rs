//! Whether a canary's share of bad events is higher than its baseline's.

/// How seldom a canary that is no worse may fail, at one look.
const FALSE_FAIL: f64 = 0.001;
/// How seldom one that is worse by the whole margin may pass.
const FALSE_PASS: f64 = 0.025;
/// More events than this are scaled down, which keeps their shares and bounds the work.
const MOST_EVENTS: f64 = 1e8;
/// Counts are kept in single precision, so a whole number may be off by this much.
const ROUNDING: f64 = 1e-3;

/// Events, of which a number between two bounds was bad.
#[derive(Clone, Copy, Debug, Default, PartialEq)]
pub struct Tally {
    pub total: f64,
    pub least_bad: f64,
    pub most_bad: f64,
}

impl Tally {
    #[must_use]
    pub fn plus(self, other: Self) -> Self {
        Self {
            total: self.total + other.total,
            least_bad: self.least_bad + other.least_bad,
            most_bad: self.most_bad + other.most_bad,
        }
    }

    /// Two series that count bad events and all events need not report together.
    #[must_use]
    pub fn clamped(self) -> Self {
        let [least_bad, most_bad] = [self.least_bad, self.most_bad].map(|bad| bad.min(self.total).max(0.0));
        Self { least_bad, most_bad, ..self }
    }

    #[must_use]
    pub fn divided_by(self, divisor: f64) -> Self {
        Self { total: self.total / divisor, least_bad: self.least_bad / divisor, most_bad: self.most_bad / divisor }
    }
}

/// Traffic that is alike on both sides, such as one route's.
#[derive(Clone, Copy, Debug, Default)]
pub struct Stratum {
    pub canary: Tally,
    pub baseline: Tally,
}

/// Ordered from best to worst.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Finding {
    /// It is not worse by as much as the margin.
    NoWorse,
    Undecided,
    Worse,
}

#[derive(Clone, Copy, Debug)]
pub struct Comparison {
    /// At most how likely chance alone is to give the canary so many of the bad events.
    pub p_value: f64,
    /// The upper confidence bound of the canary's share minus the baseline's.
    pub most_excess: f64,
}

impl Comparison {
    /// Doubt counts for the canary in `p_value`, and against it in `most_excess`.
    pub fn of(strata: &[Stratum]) -> Self {
        let events: f64 = strata.iter().map(|it| it.canary.total + it.baseline.total).sum();
        if !events.is_finite() {
            return Self { p_value: 1.0, most_excess: 1.0 };
        }
        let scaled = |tally: Tally| tally.divided_by((events / MOST_EVENTS).max(1.0));
        let strata = strata.iter().filter(|it| it.canary.total > 0.0);
        let strata =
            Vec::from_iter(strata.map(|it| Stratum { canary: scaled(it.canary), baseline: scaled(it.baseline) }));
        Self { p_value: p_value(&strata), most_excess: most_excess(&strata) }
    }

    pub fn finding(self, margin: f64) -> Finding {
        if self.p_value <= FALSE_FAIL {
            Finding::Worse
        } else if self.most_excess < margin {
            Finding::NoWorse
        } else {
            Finding::Undecided
        }
    }
}

/// If the sides are alike, a bad event is the canary's as often as any other event of its stratum is. This binomial
/// tail is no lower than that of Fisher's exact test where either is small, and is close to it while bad events are rare.
fn p_value(strata: &[Stratum]) -> f64 {
    let (mut seen, mut all, mut expected) = (0.0, 0.0, 0.0);
    for Stratum { canary, baseline } in strata.iter().filter(|it| it.baseline.total > 0.0) {
        let bad = canary.least_bad + baseline.most_bad;
        seen += canary.least_bad;
        all += bad;
        expected += bad * canary.total / (canary.total + baseline.total);
    }
    if round_down(seen) <= expected { 1.0 } else { at_least(round_down(seen), round_up(all), expected / all) }
}

/// Joins the two sides' Clopper-Pearson bounds as Newcombe's interval does. The baseline is weighted to the canary's
/// mix of strata, and is taken to be flawless in those that it lacks.
fn most_excess(strata: &[Stratum]) -> f64 {
    let canary = strata.iter().fold(Tally::default(), |sum, it| sum.plus(it.canary));
    if round_down(canary.total) < 1.0 {
        return 1.0;
    }
    let (mut share, mut inverse_size) = (0.0, 0.0);
    for Stratum { canary: own, baseline } in strata.iter().filter(|it| it.baseline.total > 0.0) {
        let weight = own.total / canary.total;
        share += weight * baseline.least_bad / baseline.total;
        inverse_size += weight * weight / baseline.total;
    }
    let size = round_down(inverse_size.recip().min(MOST_EVENTS));
    let least_share = 1.0 - upper_bound(size - round_down(share * size), size);
    let own_share = canary.most_bad / canary.total;
    let most_own_share = upper_bound(round_up(canary.most_bad), round_down(canary.total));
    own_share - share + (most_own_share - own_share).hypot(share - least_share)
}

/// The highest share that leaves so few hits a chance of `FALSE_PASS`.
fn upper_bound(hits: f64, trials: f64) -> f64 {
    if hits >= trials {
        return 1.0;
    }
    let (mut low, mut high) = (hits / trials, 1.0);
    for _ in 0..40 {
        let middle = f64::midpoint(low, high);
        if 1.0 - at_least(hits + 1.0, trials, middle) > FALSE_PASS { low = middle } else { high = middle }
    }
    high
}

/// The binomial tail. Each term follows from its neighbour, outward from the largest, so nothing overflows.
fn at_least(hits: f64, trials: f64, share: f64) -> f64 {
    let odds = share / (1.0 - share);
    let mode = ((trials + 1.0) * share).floor().min(trials);
    let upward = std::iter::successors(Some((mode, 1.0)), |&(count, term)| {
        (count < trials).then(|| (count + 1.0, term * (trials - count) / (count + 1.0) * odds))
    });
    let downward = std::iter::successors(Some((mode, 1.0)), |&(count, term)| {
        (count > 0.0).then(|| (count - 1.0, term * count / (trials - count + 1.0) / odds))
    });
    let matters = |(_, term): &(f64, f64)| *term > 1e-20;
    let (mut tail, mut all) = (0.0, 0.0);
    for (count, term) in upward.take_while(matters).chain(downward.skip(1).take_while(matters)) {
        all += term;
        tail += if count >= hits { term } else { 0.0 };
    }
    tail / all
}

fn round_down(count: f64) -> f64 {
    (count + ROUNDING).floor().max(0.0)
}

fn round_up(count: f64) -> f64 {
    (count - ROUNDING).ceil().max(0.0)
}

#[cfg(test)]
mod tests {
    use super::*;

    fn tally(bad: u32, total: u32) -> Tally {
        Tally { total: total.into(), least_bad: bad.into(), most_bad: bad.into() }
    }

    fn compare(canary: Tally, baseline: Tally) -> Comparison {
        Comparison::of(&[Stratum { canary, baseline }])
    }

    fn choose(from: u32, count: u32) -> u128 {
        (0..count).fold(1, |ways, index| ways * u128::from(from.saturating_sub(index)) / u128::from(index + 1))
    }

    #[test]
    fn the_tail_is_what_whole_numbers_give() {
        for trials in 1..=30 {
            for hits in 0..=trials {
                let ways: u128 =
                    (hits..=trials).map(|it| choose(trials, it) * 3_u128.pow(it) * 7_u128.pow(trials - it)).sum();
                let exact = ways as f64 / 10_f64.powi(trials as i32);
                let found = at_least(hits.into(), trials.into(), 0.3);
                assert!((found - exact).abs() <= exact * 1e-12 + 1e-19, "{hits} of {trials}: {found}, not {exact}");
            }
        }
    }

    #[test]
    fn the_p_value_is_never_below_fishers_where_it_matters() {
        for (own, others) in [(10, 90), (50, 50), (90, 10), (3, 40)] {
            for (bad, other_bad) in (1..=own).flat_map(|bad| (0..=others).map(move |other| (bad, other))) {
                let all = bad + other_bad;
                let ways: u128 = (bad..=all.min(own)).map(|it| choose(own, it) * choose(others, all - it)).sum();
                let fisher = ways as f64 / choose(own + others, all) as f64;
                let found = compare(tally(bad, own), tally(other_bad, others)).p_value;
                assert!(found >= fisher.min(0.1) - 1e-15, "{bad}/{own}, {other_bad}/{others}: {found} < {fisher}");
            }
        }
    }

    #[test]
    fn bounds_agree_with_the_closed_form_and_with_scipy() {
        for trials in [1.0, 30.0, 3e3, 1e7] {
            assert!((upper_bound(0.0, trials) - (1.0 - FALSE_PASS.powf(1.0 / trials))).abs() < 1e-11);
        }
        // `beta.ppf(0.975, hits + 1, trials - hits)` and `binom.sf(hits - 1, trials, 0.1)`, in SciPy 1.17.
        for (found, exact) in [
            (upper_bound(5.0, 1e3), 0.011_629_470_559_812_147),
            (upper_bound(5e4, 1e6), 0.050_428_969_368_463_93),
            (at_least(15.0, 60.0, 0.1), 0.000_665_663_848_001_486_2),
            (at_least(10_300.0, 1e5, 0.1), 0.000_831_641_908_945_145_6),
        ] {
            assert!((found / exact - 1.0).abs() < 1e-9, "{found}, not {exact}");
        }
    }

    #[test]
    fn another_mix_of_routes_is_no_difference() {
        let slow = Stratum { canary: tally(900, 9000), baseline: tally(1000, 10_000) };
        let quick = Stratum { canary: tally(1, 1000), baseline: tally(90, 90_000) };
        assert_eq!(Comparison::of(&[slow, quick]).finding(0.02), Finding::NoWorse);
        let pooled = compare(slow.canary.plus(quick.canary), slow.baseline.plus(quick.baseline));
        assert_eq!(pooled.finding(0.02), Finding::Worse);
    }

    #[test]
    fn absurd_counts_are_answered_at_once() {
        let huge = |total: f64, share: f64| Tally { total, least_bad: total * share, most_bad: total * share };
        assert_eq!(compare(huge(1e30, 0.2), huge(1e30, 0.1)).finding(0.01), Finding::Worse);
        assert_eq!(compare(huge(f64::INFINITY, 0.0), huge(9.0, 0.0)).finding(0.01), Finding::Undecided);
        assert_eq!(compare(huge(0.4, 1.0), huge(1e6, 0.0)).finding(0.01), Finding::Undecided);
    }

    /// How many of the trials fail and pass, with a margin of 1% and a baseline nine times the canary's size.
    fn simulate(events: u32, share: f64, baseline_share: f64) -> [u32; 2] {
        let mut random = fastrand::Rng::with_seed(19);
        let mut draw = |total: u32, share: f64| {
            let gaps = std::iter::repeat_with(|| ((1.0 - random.f64()).ln() / (1.0 - share).ln()).floor() + 1.0);
            let places = gaps.scan(0.0, |place, gap| Some(*place + gap).inspect(|next| *place = *next));
            tally(places.take_while(|place| *place <= total.into()).count() as u32, total)
        };
        let findings = std::iter::repeat_with(|| compare(draw(events, share), draw(events * 9, baseline_share)));
        let findings = Vec::from_iter(findings.take(2000).map(|it| it.finding(0.01)));
        [Finding::Worse, Finding::NoWorse].map(|wanted| findings.iter().filter(|it| **it == wanted).count() as u32)
    }

    /// docs/gates.md has the table that this prints.
    #[test]
    fn chance_seldom_decides_and_enough_data_does() {
        for events in [100, 300, 1000, 3000] {
            let [alike, worse, broken] = [0.005, 0.015, 0.05].map(|share| simulate(events, share, 0.005));
            println!("{events} events, [fail, pass] of 2000: alike {alike:?}, 1.5% {worse:?}, 5% {broken:?}");
            assert!(alike[0] <= 4 && worse[1] <= 50 && broken[1] == 0);
            assert!(events < 300 || broken[0] >= 1900);
            assert!(events < 3000 || (alike[1] >= 1900 && worse[0] >= 1900));
        }
    }
}
