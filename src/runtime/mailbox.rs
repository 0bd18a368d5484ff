//! A lock-free queue that any thread may post to and one task reads.
//!
//! Letters from one sender arrive in the order posted, and none is dropped. Posting never waits, so
//! two cores cannot hold each other up; flow control between clients and shards bounds the length.

use std::{
    future::poll_fn,
    sync::Arc,
    task::{Poll, Wake, Waker},
};

use atomic_waker::AtomicWaker;
use concurrent_queue::ConcurrentQueue;

pub struct Mailbox<Letter> {
    letters: ConcurrentQueue<Letter>,
    /// Empty while the reader runs, so a letter to a busy core costs no wake-up.
    reader: AtomicWaker,
}

impl<Letter> Default for Mailbox<Letter> {
    fn default() -> Self {
        Self { letters: ConcurrentQueue::unbounded(), reader: AtomicWaker::new() }
    }
}

impl<Letter> Mailbox<Letter> {
    pub fn post(&self, letter: Letter) {
        assert!(self.letters.push(letter).is_ok(), "a mailbox is unbounded and never closed");
        self.reader.wake();
    }

    pub fn is_empty(&self) -> bool {
        self.letters.is_empty()
    }

    /// Takes the letters that are there now. Later ones stay, so no sender can keep the reader here.
    pub fn take(&self) -> impl Iterator<Item = Letter> {
        self.letters.try_iter().take(self.letters.len())
    }

    /// Returns once there is a letter.
    pub async fn wait(&self) {
        poll_fn(|context| {
            if self.is_empty() {
                self.reader.register(context.waker());
            }
            // Looking again catches a letter that was posted before the waker was in place.
            if self.is_empty() { Poll::Pending } else { Poll::Ready(()) }
        })
        .await;
    }
}

impl<Letter: Send + 'static> Mailbox<Letter> {
    /// A waker that posts a letter, which lets one task wait for many things and learn which came.
    pub fn waker(self: &Arc<Self>, letter: impl Fn() -> Letter + Send + Sync + 'static) -> Waker {
        let mailbox = Arc::clone(self);
        Waker::from(Arc::new(OnWake(move || mailbox.post(letter()))))
    }
}

struct OnWake<Action>(Action);

impl<Action: Fn()> Wake for OnWake<Action> {
    fn wake(self: Arc<Self>) {
        (self.0)();
    }
}

#[cfg(test)]
mod tests {
    use std::thread;

    use super::*;

    #[test]
    fn letters_from_plain_threads_reach_an_executor_in_each_senders_order() {
        const LETTERS: usize = 20_000;
        let mailbox = Mailbox::default();
        let mut received = [0; 3];
        thread::scope(|scope| {
            for sender in 0..received.len() {
                let mailbox = &mailbox;
                scope.spawn(move || (0..LETTERS).for_each(|number| mailbox.post((sender, number))));
            }
            glommio::LocalExecutor::default().run(async {
                while received != [LETTERS; 3] {
                    mailbox.wait().await;
                    for (sender, number) in mailbox.take() {
                        assert_eq!(number, received[sender]);
                        received[sender] += 1;
                    }
                }
            });
        });
    }

    #[test]
    fn a_letter_posted_during_a_take_waits_for_the_next() {
        let mailbox = Arc::new(Mailbox::default());
        let waker = mailbox.waker(|| "woken");
        mailbox.post("first");
        assert_eq!(mailbox.take().inspect(|_| waker.wake_by_ref()).collect::<Vec<_>>(), ["first"]);
        assert_eq!(mailbox.take().collect::<Vec<_>>(), ["woken"]);
    }
}
