//! The threads that outputs run on.

use std::sync::{Arc, OnceLock};
use std::thread::{self, JoinHandle};

use crossbeam_channel::{Receiver, Sender, bounded};

use super::open::OpenOutput;
use crate::connect::Marks;
use crate::engine::Delivery;
use crate::replay::event::Observer;
use crate::runtime::{Wakeup, catch_panic};
use crate::{Error, Result};

const QUEUED_ROUNDS: usize = 1;

/// The first error of any output.
#[derive(Clone, Default)]
pub(in crate::replay) struct Failure {
    error: Arc<OnceLock<Error>>,
    pub(in crate::replay) wakeup: Wakeup,
}

impl Failure {
    pub(in crate::replay) fn check(&self) -> Result<()> {
        match self.error.get() {
            Some(error) => Err(error.clone()),
            None => Ok(()),
        }
    }
}

pub(super) struct WriterPool {
    pub(super) observer: Observer,
    queues: Vec<Sender<Message>>,
    threads: Vec<JoinHandle<()>>,
    failure: Failure,
}

#[derive(Clone)]
enum Message {
    Write { delivery: Arc<Delivery>, to_sinks: bool },
    Wait(Sender<Marks>),
    Pause(Sender<Marks>),
    Sync(Sender<Marks>),
    Finish { is_whole: bool },
}

impl WriterPool {
    pub(super) fn new(observer: Observer) -> Self {
        Self { observer, queues: Vec::new(), threads: Vec::new(), failure: Failure::default() }
    }

    /// Starts a thread that writes these outputs in turn.
    pub(super) fn spawn(&mut self, outputs: Vec<OpenOutput>) -> Result<()> {
        if outputs.is_empty() {
            return Ok(());
        }
        let (queue, messages) = bounded(QUEUED_ROUNDS);
        let failure = self.failure.clone();
        let observer = self.observer.clone();
        let run = move || {
            if let Err(error) = catch_panic("an output", || serve(outputs, &messages, &observer)) {
                _ = failure.error.set(error);
                failure.wakeup.wake();
            }
            // Messages that wait for an answer are dropped only now, when the reason can be found.
            while messages.recv().is_ok() {}
        };
        let thread = thread::Builder::new().name("output".to_owned()).spawn(run);
        self.threads.push(thread.map_err(|cause| Error::io("start a thread", cause))?);
        self.queues.push(queue);
        Ok(())
    }

    pub(super) fn failure(&self) -> Failure {
        self.failure.clone()
    }

    pub(super) fn write(&self, delivery: Delivery, to_sinks: bool) -> Result<()> {
        self.broadcast(Message::Write { delivery: Arc::new(delivery), to_sinks });
        self.failure.check()
    }

    /// Until all that has been given is written.
    pub(super) fn wait(&self) -> Result<()> {
        self.ask(Message::Wait).map(drop)
    }

    pub(super) fn pause(&self) -> Result<()> {
        self.ask(Message::Pause).map(drop)
    }

    pub(super) fn sync(&self) -> Result<Marks> {
        self.ask(Message::Sync)
    }

    /// Nothing is finished as whole if any output has failed.
    pub(super) fn finish(&mut self, is_whole: bool) -> Result<()> {
        let is_whole = is_whole && self.pause().is_ok();
        self.broadcast(Message::Finish { is_whole });
        self.join();
        self.failure.check()
    }

    fn broadcast(&self, message: Message) {
        for queue in &self.queues {
            _ = queue.send(message.clone());
        }
    }

    fn ask(&self, question: fn(Sender<Marks>) -> Message) -> Result<Marks> {
        let (reply, answers) = bounded(self.queues.len());
        self.broadcast(question(reply));
        let answers: Vec<Marks> = answers.into_iter().collect();
        if answers.len() < self.queues.len() {
            return Err(self.failure.error.wait().clone());
        }
        Ok(answers.into_iter().flatten().collect())
    }

    fn join(&mut self) {
        self.queues.clear();
        for thread in self.threads.drain(..) {
            _ = thread.join();
        }
    }
}

impl Drop for WriterPool {
    fn drop(&mut self) {
        self.join();
    }
}

fn serve(mut outputs: Vec<OpenOutput>, messages: &Receiver<Message>, observer: &Observer) -> Result<()> {
    for message in messages {
        match message {
            Message::Write { delivery, to_sinks } => {
                for open in outputs.iter_mut().filter(|open| to_sinks || !open.output.is_sink()) {
                    open.take(&delivery, observer)?;
                }
            }
            Message::Wait(reply) => _ = reply.send(Marks::new()),
            Message::Pause(reply) => {
                for OpenOutput { output, .. } in &mut outputs {
                    output.pause()?;
                }
                _ = reply.send(Marks::new());
            }
            Message::Sync(reply) => {
                let mut marks = Marks::new();
                for OpenOutput { output, position, .. } in &mut outputs {
                    position.mark(output.sync()?, &mut marks);
                }
                _ = reply.send(marks);
            }
            Message::Finish { is_whole } => {
                return outputs.into_iter().try_for_each(|open| {
                    let is_whole = is_whole && open.is_current();
                    open.output.finish(is_whole)
                });
            }
        }
    }
    Ok(())
}
