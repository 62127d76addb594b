//! Which targets are scraped, as discovery and the settings change.
//!
//! A target is known by its URL and labels, not by its job, so an edit ends only those that are listed no more.

use std::collections::BTreeMap;
use std::sync::Arc;

use tokio::sync::{Notify, watch};
use tokio::task::JoinSet;

use super::discovery::{self, Findings};
use super::{Orders, Scraper, scrape_loop};
use crate::config::{Discovery, ScrapeTarget};
use crate::lock;

/// Keeps one loop running for each target that the jobs list or discover.
pub async fn run(mut jobs: watch::Receiver<Vec<Arc<Scraper>>>) {
    let mut roster = Roster::default();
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

/// Dropping a search, or a target's sender, tells its task to end.
#[derive(Default)]
struct Roster {
    scrapers: Vec<Arc<Scraper>>,
    searches: Vec<Search>,
    targets: BTreeMap<ScrapeTarget, watch::Sender<Orders>>,
    has_findings: Arc<Notify>,
    tasks: JoinSet<()>,
}

/// A discovery that is running.
struct Search {
    discovery: Discovery,
    scraper: Arc<Scraper>,
    findings: watch::Receiver<Findings>,
}

impl Roster {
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
        let (found, findings) = watch::channel(Findings { targets, is_awaited: !self.targets.is_empty() });
        self.tasks.spawn(discovery::run(discovery.clone(), Arc::clone(scraper), found, Arc::clone(&self.has_findings)));
        findings
    }

    fn arrange(&mut self) {
        while self.tasks.try_join_next().is_some() {}
        // A new search may list the targets of one that it replaces.
        if self.searches.iter().any(|search| search.findings.borrow().is_awaited) {
            return;
        }
        let listed = self.scrapers.iter().map(|scraper| (scraper.job.targets.clone(), scraper));
        let found = self.searches.iter().map(|search| (search.findings.borrow().targets.clone(), &search.scraper));
        let mut wanted = BTreeMap::new();
        for (targets, scraper) in listed.chain(found) {
            for target in targets {
                wanted.entry(target).or_insert(scraper);
            }
        }
        let mut gone = BTreeMap::<_, Vec<_>>::new();
        for (target, running) in self.targets.extract_if(.., |target, _| !wanted.contains_key(target)) {
            gone.entry((target.url.clone(), target.pinned)).or_default().push((target, running));
        }
        for (target, scraper) in wanted {
            let running = self.targets.entry(target).or_insert_with_key(|target| {
                let at_address = gone.get_mut(&(target.url.clone(), target.pinned));
                let before = at_address.and_then(|gone| take_over(target, gone));
                let predecessors = before.as_ref().map(|it| Arc::clone(&it.borrow().predecessors)).unwrap_or_default();
                let (running, orders) =
                    watch::channel(Orders { scraper: Arc::clone(scraper), predecessors, has_successor: false });
                let scraping = scrape_loop(Arc::new(target.clone()), orders);
                self.tasks.spawn(async move {
                    // A scrape that is still being taken in would bring the old labels back.
                    if let Some(before) = before {
                        before.closed().await;
                    }
                    scraping.await;
                });
                running
            });
            if !running.borrow().scraper.job.scrapes_like(&scraper.job) {
                running.send_modify(|orders| orders.scraper = Arc::clone(scraper));
            }
        }
    }
}

/// Stops the one among `gone` that is most like `target`, lists it among its own predecessors, and returns its orders.
fn take_over(
    target: &ScrapeTarget,
    gone: &mut Vec<(ScrapeTarget, watch::Sender<Orders>)>,
) -> Option<watch::Sender<Orders>> {
    let in_common =
        |old: &ScrapeTarget| old.labels.iter().filter(|(label, it)| target.labels.get(*label) == Some(it)).count();
    let (old, running) = gone.swap_remove((0..gone.len()).max_by_key(|index| in_common(&gone[*index].0))?);
    running.send_modify(|orders| orders.has_successor = true);
    lock(&running.borrow().predecessors).push(old);
    Some(running)
}
