//! Which targets are scraped, as discovery and the settings change.
//!
//! A target is known by its URL and labels, not by its job, so an edit ends only those that are listed no more.

use std::collections::BTreeMap;
use std::sync::Arc;

use tokio::sync::{Notify, oneshot, watch};
use tokio::task::JoinSet;

use super::discovery::{self, Findings};
use super::identity::{Identity, TargetId};
use super::{Orders, Scraper, ending, scrape_loop};
use crate::config::Discovery;
use crate::server::shared::Monitor;
use crate::store::Store;

/// Keeps one loop running for each target that the jobs list or discover.
pub async fn run(mut jobs: watch::Receiver<Vec<Arc<Scraper>>>, monitor: Arc<Monitor>, store: Store) {
    let mut roster = Roster::resume(monitor, store);
    jobs.mark_changed();
    loop {
        tokio::select! {
            change = jobs.changed() => match change {
                Ok(()) => roster.take_jobs(jobs.borrow_and_update().clone()),
                Err(_) => return,
            },
            () = roster.has_findings.notified() => {}
        }
        roster.arrange();
    }
}

/// Dropping a search tells its task to end.
struct Roster {
    /// Dropped first, so that a stop ends no target.
    tasks: JoinSet<()>,
    scrapers: Vec<Arc<Scraper>>,
    searches: Vec<Search>,
    targets: BTreeMap<TargetId, Loop>,
    has_findings: Arc<Notify>,
    monitor: Arc<Monitor>,
    store: Store,
}

/// The task that scrapes one address.
struct Loop {
    orders: watch::Sender<Option<Orders>>,
    /// Comes once the orders are dropped.
    last_identity: oneshot::Receiver<Option<Identity>>,
}

impl Loop {
    /// Whether it is of a target of the last run that has not been listed since.
    fn is_idle(&self) -> bool {
        self.orders.borrow().is_none()
    }
}

/// A discovery that is running.
struct Search {
    discovery: Discovery,
    scraper: Arc<Scraper>,
    findings: watch::Receiver<Findings>,
}

impl Roster {
    /// With the targets of the last run.
    fn resume(monitor: Arc<Monitor>, store: Store) -> Self {
        let (scrapers, searches, targets, has_findings, tasks) = Default::default();
        let mut roster = Self { scrapers, searches, targets, has_findings, tasks, monitor, store };
        for known in Identity::all(&roster.store) {
            let (id, idle) = (known.id.clone(), roster.start_loop(Some(known)));
            roster.targets.insert(id, idle);
        }
        roster
    }

    fn start_loop(&mut self, known: Option<Identity>) -> Loop {
        let ((orders, received), (done, last_identity)) = (watch::channel(None), oneshot::channel());
        let scraping = scrape_loop(known, received, Arc::clone(&self.monitor), self.store.clone());
        self.tasks.spawn(async { drop(done.send(scraping.await)) });
        Loop { orders, last_identity }
    }

    /// All in one step, because a sum over what is left in between would be a false alarm.
    fn end(&mut self, loops: Vec<Loop>) {
        let stopping = Vec::from_iter(loops.into_iter().map(|it| it.last_identity));
        let (monitor, store) = (Arc::clone(&self.monitor), self.store.clone());
        self.tasks.spawn(async move {
            let mut known = Vec::new();
            for identity in stopping {
                known.extend(identity.await.ok().flatten());
            }
            let endings = Vec::from_iter(known.iter().map(|it| ending(it.sender)));
            let Some((last, others)) = endings.split_last() else { return };
            let end = || {
                monitor.ingest_after(others, last);
                known.iter().for_each(|it| Identity::save(Some(it), None, &store));
            };
            tokio::task::block_in_place(|| monitor.unless_stopping(end));
        });
    }

    fn take_jobs(&mut self, scrapers: Vec<Arc<Scraper>>) {
        let old = std::mem::take(&mut self.searches);
        for scraper in &scrapers {
            for discovery in &scraper.job.discoveries {
                let findings = self.findings_of(discovery, scraper, &old);
                self.searches.push(Search { discovery: discovery.clone(), scraper: Arc::clone(scraper), findings });
            }
        }
        self.scrapers = scrapers;
    }

    /// A search that has not changed goes on. One that asks the same source in another way starts from its last list.
    fn findings_of(
        &mut self,
        discovery: &Discovery,
        scraper: &Arc<Scraper>,
        old: &[Search],
    ) -> watch::Receiver<Findings> {
        let at_source = old.iter().filter(|it| it.discovery.source.is_at(&discovery.source));
        let mut alike = at_source.clone().filter(|it| it.scraper.job.template == scraper.job.template);
        if let Some(same) = alike.clone().find(|it| it.discovery == *discovery && it.scraper.job.tls == scraper.job.tls)
        {
            return same.findings.clone();
        }
        let last = alike.next().or(at_source.clone().next());
        let targets = last.map(|it| it.findings.borrow().targets.clone()).unwrap_or_default();
        let is_awaited = self.targets.values().any(|it| !it.is_idle());
        let (found, findings) =
            watch::channel(Findings { targets, is_awaited, has_tried: false, has_succeeded: false });
        self.tasks.spawn(discovery::run(discovery.clone(), Arc::clone(scraper), found, Arc::clone(&self.has_findings)));
        findings
    }

    fn arrange(&mut self) {
        while self.tasks.try_join_next().is_some() {}
        // A new search may list the targets of one that it replaces.
        if self.searches.iter().any(|search| search.findings.borrow().holds_changes_back()) {
            return;
        }
        let listed = self.scrapers.iter().map(|scraper| (scraper.job.targets.clone(), scraper));
        let found = self.searches.iter().map(|search| (search.findings.borrow().targets.clone(), &search.scraper));
        let mut wanted = BTreeMap::new();
        for (targets, scraper) in listed.chain(found) {
            for target in targets {
                let orders = || Orders { scraper: Arc::clone(scraper), target: Arc::new(target.clone()) };
                wanted.entry(TargetId::of(&target)).or_insert_with(orders);
            }
        }
        let mut gone = BTreeMap::<_, Vec<_>>::new();
        for (id, running) in self.targets.extract_if(.., |id, _| !wanted.contains_key(id)) {
            gone.entry(id.address).or_default().push((id, running));
        }
        let have_all = |has: fn(&Findings) -> bool| self.searches.iter().all(|it| has(&it.findings.borrow()));
        // Until then, a search may yet list a target of the last run as it was.
        let (have_tried, have_succeeded) = (have_all(|it| it.has_tried), have_all(|it| it.has_succeeded));
        for (id, new) in wanted {
            let running = match (self.targets.remove(&id), gone.get_mut(&id.address)) {
                (None, Some(at_address)) if !have_tried && at_address.iter().any(|(_, it)| it.is_idle()) => continue,
                (running, at_address) => running.or_else(|| take_over(&id, at_address?, have_succeeded)),
            };
            let running = running.unwrap_or_else(|| self.start_loop(None));
            let is_same = |old: &Orders| old.target == new.target && old.scraper.job.scrapes_like(&new.scraper.job);
            if !running.orders.borrow().as_ref().is_some_and(is_same) {
                running.orders.send_replace(Some(new));
            }
            self.targets.insert(id, running);
        }
        let mut gone = Vec::from_iter(gone.into_values().flatten());
        self.targets.extend(gone.extract_if(.., |(_, it)| it.is_idle() && !have_succeeded));
        self.end(gone.into_iter().map(|(_, it)| it).collect());
    }
}

/// Takes the loop of the one among `gone` that is most like `target`. Until the list `is_whole`, another job's target
/// of the last run may still be on it.
fn take_over(target: &TargetId, gone: &mut Vec<(TargetId, Loop)>, is_whole: bool) -> Option<Loop> {
    let is_same = |old: &TargetId, label: &str| old.labels.get(label) == target.labels.get(label);
    let free = gone.iter().enumerate().filter(|(_, (old, it))| is_whole || !it.is_idle() || is_same(old, "job"));
    let (index, _) = free.max_by_key(|(_, (old, _))| old.labels.keys().filter(|label| is_same(old, label)).count())?;
    Some(gone.swap_remove(index).1)
}
