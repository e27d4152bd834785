//! The pages of one vector that are on disk, and the choice of those that go there or come back.

use std::cell::{Cell, RefCell};
use std::collections::VecDeque;
use std::ops::Range;

use crate::spill::{Account, Block, Pressure, UNIT};

/// Wanted bytes are read together if less than this lies between them, up to [`MOST_READ_BYTES`].
const MOST_SKIPPED_BYTES: usize = 4 * UNIT;
const MOST_READ_BYTES: usize = 256 << 10;

/// A page that is read again at once is likely to be gone through, so this much is read on each side.
const READ_AHEAD_BYTES: usize = 64 << 10;

/// A larger page is never brought back.
const MOST_RETURNED_BYTES: usize = 1 << 20;

/// Using a value on disk takes as long as reading this many bytes does. Effort is counted in such bytes.
const EFFORT_PER_VALUE: usize = 512;

/// A page may come back once it has cost this many times its own length.
const EFFORT_TO_RETURN: usize = 4;

/// A page is hot if it costs this many times as much as others of its length do.
const HOT: u64 = 4;

/// A hot one comes back while state is within this part of its budget above that, and pushes others out. Any other
/// needs as much to be free.
const RETURN_MARGIN_PARTS: u64 = 16;

#[derive(Default)]
pub(super) struct SpilledPages {
    pages: Vec<SpilledPage>,
    block_bytes: usize,
    /// Those in memory, from the oldest: the ones that have not come back as hot, and the ones that have.
    queues: [Queue; 2],
    window: RefCell<Window>,
    /// Those that have cost enough to come back.
    costly: RefCell<Vec<usize>>,
}

#[derive(Default)]
struct SpilledPage {
    /// Each with where in the page it starts. No value lies in two.
    blocks: Vec<(usize, Block)>,
    /// What it has cost, and what all pages had when it began to.
    effort: Cell<usize>,
    since: Cell<u64>,
    is_hot: bool,
}

#[derive(Default)]
struct Queue {
    pages: VecDeque<usize>,
    /// The pages that it has been asked for, and has not given yet.
    owed: f64,
}

/// What was read last.
#[derive(Default)]
struct Window {
    page: Option<usize>,
    start: usize,
    bytes: Vec<u8>,
}

/// Some bytes of a page that are wanted, and what for.
pub(super) struct Request {
    pub(super) page: usize,
    pub(super) range: Range<usize>,
    pub(super) position: usize,
}

impl SpilledPages {
    pub(super) fn bytes(&self) -> usize {
        let queued: usize = self.queues.iter().map(|queue| queue.pages.capacity() * size_of::<usize>()).sum();
        self.pages.capacity() * size_of::<SpilledPage>() + self.block_bytes + queued
    }

    pub(super) fn has(&self, page: usize) -> bool {
        self.pages.get(page).is_some_and(|page| !page.blocks.is_empty())
    }

    /// Whether it knows of a page, which is otherwise queued when it learns of it.
    pub(super) fn knows(&self, page: usize) -> bool {
        page < self.pages.len()
    }

    /// The pages to write out now, of `count` in all.
    pub(super) fn due(&mut self, count: usize, pressure: Pressure<'_>) -> Vec<usize> {
        *self.window.get_mut() = Window::default();
        self.queues[0].pages.extend(self.pages.len()..count);
        self.pages.resize_with(count, SpilledPage::default);

        let mut due = Vec::new();
        for (queue, was_read_back) in self.queues.iter_mut().zip([false, true]) {
            queue.owed += pressure.share_of(was_read_back) * queue.pages.len() as f64;
            let given = queue.pages.len().min(queue.owed as usize);
            queue.owed = queue.owed.fract();
            due.extend(queue.pages.drain(..given));
        }
        due
    }

    /// Notes that a page which has been due takes memory again.
    pub(super) fn requeue(&mut self, page: usize) {
        self.queues[0].pages.push_back(page);
    }

    /// The pages to [take](Self::take) back now.
    pub(super) fn wanted(&mut self, pressure: Pressure<'_>) -> Vec<usize> {
        let memory = pressure.account.memory();
        let margin = memory.part(RETURN_MARGIN_PARTS);
        let mut wanted = std::mem::take(self.costly.get_mut());
        wanted.sort_unstable();
        wanted.dedup();
        let mut bytes = 0;
        wanted.retain(|&page| {
            let page = &mut self.pages[page];
            let share = page.len() as f64 / memory.traffic().disk_bytes.max(1) as f64;
            let usual_effort = (memory.add_effort(0) - page.since.get()) as f64 * share;
            page.is_hot = page.effort.take() as u64 > HOT * usual_effort as u64;
            let more = bytes + page.len();
            let fits =
                if page.is_hot { memory.excess_with(more) < margin } else { memory.excess_with(more + margin) == 0 };
            bytes = if fits { more } else { bytes };
            fits && !page.blocks.is_empty()
        });
        wanted
    }

    /// Writes out the next bytes of a page that is due.
    pub(super) fn write(&mut self, page: usize, bytes: &[u8], account: &Account) {
        let block = Block::write(account, bytes);
        self.block_bytes += block.bytes();
        let page = &mut self.pages[page];
        page.blocks.reserve_exact(1);
        page.blocks.push((page.len(), block));
    }

    /// All that has been written of a page, which is then in memory.
    pub(super) fn take(&mut self, page: usize) -> Vec<u8> {
        self.queues[usize::from(self.pages[page].is_hot)].pages.push_back(page);
        self.read_and_free(page)
    }

    /// The same, for a page that is written again at once.
    pub(super) fn read_and_free(&mut self, page: usize) -> Vec<u8> {
        let parts: Vec<_> = self.pages[page].blocks.iter().map(|(_, block)| block.read()).collect();
        self.free(page);
        <[_; 1]>::try_from(parts).map_or_else(|parts| parts.concat(), |[only]| only)
    }

    pub(super) fn free(&mut self, page: usize) {
        self.window.get_mut().page = None;
        if let Some(page) = self.pages.get_mut(page).map(std::mem::take) {
            self.block_bytes -= page.blocks.iter().map(|(_, block)| block.bytes()).sum::<usize>();
        }
    }

    /// Looks at some bytes of a page.
    pub(super) fn read<T>(&self, page: usize, range: Range<usize>, look: impl FnOnce(&[u8]) -> T) -> T {
        let window = &mut *self.window.borrow_mut();
        if window.get(page, &range).is_none() {
            let reach = if window.page == Some(page) { READ_AHEAD_BYTES } else { 0 };
            self.load(page, range.start, range.start.saturating_sub(reach)..range.end + reach, window);
            self.note_effort(page, window.bytes.len() + EFFORT_PER_VALUE);
        }
        look(window.get(page, &range).expect("it has been read"))
    }

    /// Gives `visit` the position and the bytes of each request. It reads in order, and nothing twice.
    pub(super) fn read_all(&self, mut requests: Vec<Request>, visit: &mut dyn FnMut(usize, &[u8])) {
        requests.sort_unstable_by_key(|request| (request.page, request.range.start));
        let window = &mut *self.window.borrow_mut();
        for (index, Request { page, range, position }) in requests.iter().enumerate() {
            if window.get(*page, range).is_none() {
                let mut end = range.end;
                let mut values = 1;
                for next in &requests[index + 1..] {
                    let is_near = next.page == *page && next.range.start < end + MOST_SKIPPED_BYTES;
                    if !is_near || next.range.end > range.start + MOST_READ_BYTES {
                        break;
                    }
                    end = end.max(next.range.end);
                    values += 1;
                }
                self.load(*page, range.start, range.start..end, window);
                self.note_effort(*page, window.bytes.len() + values * EFFORT_PER_VALUE);
            }
            visit(*position, window.get(*page, range).expect("it has been read"));
        }
    }

    /// Reads as much of a range as lies in the block that has the byte `at`.
    fn load(&self, number: usize, at: usize, range: Range<usize>, window: &mut Window) {
        let page = &self.pages[number];
        let (start, block) = &page.blocks[page.blocks.partition_point(|(start, _)| *start <= at) - 1];
        window.page = None;
        window.start =
            start + block.read_around(range.start.saturating_sub(*start)..range.end - start, &mut window.bytes);
        window.page = Some(number);
    }

    fn note_effort(&self, number: usize, effort: usize) {
        let page = &self.pages[number];
        let of_all = page.blocks[0].1.account().memory().add_effort(effort as u64);
        let before = page.effort.replace(page.effort.get() + effort);
        if before == 0 {
            page.since.set(of_all);
        }
        if (before..before + effort).contains(&(EFFORT_TO_RETURN * page.len())) && page.len() <= MOST_RETURNED_BYTES {
            self.costly.borrow_mut().push(number);
        }
    }
}

impl SpilledPage {
    fn len(&self) -> usize {
        self.blocks.last().map_or(0, |(start, block)| start + block.len())
    }
}

impl Window {
    #[inline]
    fn get(&self, page: usize, range: &Range<usize>) -> Option<&[u8]> {
        let start = range.start.checked_sub(self.start)?;
        if self.page == Some(page) { self.bytes.get(start..start + range.len()) } else { None }
    }
}
