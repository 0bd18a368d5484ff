//! Answers questions a slice at a time, so that no answer holds the core, however much it covers.
//!
//! An answer is not a snapshot: each destination, consumer or message is seen as it is when its turn comes.

use std::collections::VecDeque;
use std::vec::IntoIter;

use super::destination::DestinationKey;
use super::walk::WalkState;
use super::{Asker, Chore, ConsumerKey, Counters, Notice, Question, Report, Shard};
use crate::message::Destination;
use crate::store::{ListId, LogMark};

/// This many destinations or consumers are reported on for the cost of one delivery.
const REPORTS_PER_STEP: usize = 4;

#[derive(Default)]
pub(super) struct Surveys {
    open: VecDeque<Survey>,
    /// Whether the last run stopped for lack of budget.
    pub is_busy: bool,
}

struct Survey {
    asker: Asker,
    report: Report,
    stage: Stage,
}

pub(super) enum Stage {
    Destinations(IntoIter<DestinationKey>),
    Totals {
        keys: IntoIter<DestinationKey>,
        resets: bool,
    },
    Consumers(IntoIter<ConsumerKey>),
    Durables(IntoIter<ListId>),
    Walk(Box<WalkState>),
    /// A change passes through these in turn, so that it is on disk everywhere before it is reported.
    AwaitingScheduler,
    Changed,
    AwaitingChoresBefore(Chore),
    AwaitingSync(LogMark),
    Done,
}

impl Surveys {
    /// A read that a walk may have been waiting for has ended.
    pub fn wake(&mut self) {
        for survey in &mut self.open {
            if let Stage::Walk(walk) = &mut survey.stage {
                walk.read_ahead.wake();
            }
        }
    }
}

/// Returns whether it reached the end.
fn visit_some<T>(items: &mut IntoIter<T>, budget: &mut usize, visit: impl FnMut(T)) -> bool {
    let count = items.len().min(*budget * REPORTS_PER_STEP);
    items.take(count).for_each(visit);
    *budget -= count.div_ceil(REPORTS_PER_STEP);
    items.len() == 0
}

impl Shard {
    /// The answer comes as a [`Notice::Report`], unless the broker stops first.
    pub fn ask(&mut self, asker: Asker, question: Question) {
        if self.is_stopping {
            return;
        }
        let mut report = Report { usage: self.store.usage(), room: self.room.published, ..Report::default() };
        let stage = match question {
            Question::Destinations(pattern) => {
                let keys = self.keys_of(pattern.as_ref());
                report.destinations.reserve_exact(keys.len());
                Stage::Destinations(keys)
            }
            Question::Totals { resets } => Stage::Totals { keys: self.keys_of(None), resets },
            Question::Consumers => {
                Stage::Consumers(self.consumers.iter().map(|consumer| consumer.key).collect::<Vec<_>>().into_iter())
            }
            Question::Parties(name) => Stage::Consumers(self.list_parties(&name, &mut report).into_iter()),
            Question::Durables => Stage::Durables(self.durables.values().copied().collect::<Vec<_>>().into_iter()),
            Question::Connections => Stage::Done,
            Question::Messages(walk) => self.begin_walk(*walk, &mut report),
            Question::Order(order) => self.obey(order, &mut report),
        };
        self.surveys.open.push_back(Survey { asker, report, stage });
    }

    fn keys_of(&self, pattern: Option<&Destination>) -> IntoIter<DestinationKey> {
        let keys = match pattern {
            None => self.destinations.iter().map(|(key, _)| key).collect(),
            Some(pattern) if pattern.is_pattern() => self.destinations.matching(pattern),
            Some(name) => self.destinations.find(name).into_iter().collect(),
        };
        Vec::into_iter(keys)
    }

    /// Reports a destination with its producers, and returns its consumers.
    fn list_parties(&mut self, name: &Destination, report: &mut Report) -> Vec<ConsumerKey> {
        let Some(key) = self.destinations.find(name) else { return Vec::new() };
        let state = &self.destinations[key];
        report.destinations.push((name.clone(), self.report_on(key)));
        report.producers.clone_from(&state.producers);
        let queues = state.subscriptions.iter().chain([&state.list]).filter_map(|&list| self.queues.get(list));
        queues.flat_map(|queue| queue.consumers()).map(|slot| self.consumers[slot].key).collect()
    }

    #[inline]
    pub(super) fn run_surveys(&mut self, budget: &mut usize) {
        if self.is_stopping {
            self.surveys.open.clear();
        }
        let count = self.surveys.open.len();
        self.surveys.is_busy = false;
        for left in (1..=count).rev() {
            let mut survey = self.surveys.open.pop_front().expect("they were just counted");
            let mut share = budget.div_ceil(left);
            *budget -= share;
            while let Some(stage) = self.advance_survey(&mut survey, &mut share) {
                survey.stage = stage;
            }
            *budget += share;
            if let Stage::Done = survey.stage {
                self.out.notices.push(Notice::Report(survey.asker, Box::new(survey.report)));
            } else {
                self.surveys.is_busy |= share == 0;
                self.surveys.open.push_back(survey);
            }
        }
    }

    /// Returns the next stage, if this one is over.
    fn advance_survey(&mut self, Survey { report, stage, .. }: &mut Survey, budget: &mut usize) -> Option<Stage> {
        let is_over = match stage {
            Stage::Destinations(keys) => visit_some(keys, budget, |key| {
                if let Some(name) = self.destinations.get_mut(key).map(|state| state.name.clone()) {
                    report.destinations.push((name, self.report_on(key)));
                }
            }),
            Stage::Totals { keys, resets } => visit_some(keys, budget, |key| {
                let Some(state) = self.destinations.get_mut(key) else { return };
                if *resets {
                    state.counters = Counters { in_flight: state.counters.in_flight, ..Counters::default() };
                }
                report.destination_count += 1;
                report.totals.add(&self.report_on(key));
            }),
            Stage::Consumers(keys) => visit_some(keys, budget, |key| {
                report.consumers.extend(self.consumers.find(key).map(|slot| self.report_on_consumer(slot)));
            }),
            Stage::Durables(lists) => {
                visit_some(lists, budget, |list| report.durables.extend(self.report_on_durable(list)))
            }
            Stage::Walk(walk) => return self.advance_walk(walk, &mut report.walk, budget),
            Stage::AwaitingScheduler => return self.scheduler.walks.is_empty().then_some(Stage::Changed),
            Stage::Changed => {
                self.flush_moves();
                return Some(Stage::AwaitingChoresBefore(self.waiters.next_chore()));
            }
            Stage::AwaitingChoresBefore(chore) => {
                return self
                    .waiters
                    .has_ended_all_before(*chore)
                    .then(|| Stage::AwaitingSync(self.store.request_sync()));
            }
            Stage::AwaitingSync(mark) => *mark <= self.store.synced(),
            Stage::Done => false,
        };
        is_over.then_some(Stage::Done)
    }
}
