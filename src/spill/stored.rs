//! A part of a container that is on disk, and is read when it is touched.

use std::cell::OnceCell;

use super::account::Account;
use super::block::Block;
use super::codec::{Portable, decode, encode};

/// Its owner goes on counting it as if it were in memory. The account knows better.
pub(crate) struct Stored<T> {
    block: Block,
    loaded: OnceCell<T>,
    /// What its owner counts for it.
    bytes: usize,
    // Kept here, so that only spilling needs the type to be portable.
    encode: fn(&T) -> Vec<u8>,
    decode: fn(&[u8]) -> T,
}

impl<T> Stored<T> {
    pub(crate) fn new(value: &T, bytes: usize, account: &Account) -> Self
    where
        T: Portable,
    {
        let block = Block::write(account, &encode(value));
        let bytes = bytes.saturating_sub(size_of::<Self>());
        account.note_absent(bytes);
        Self { block, loaded: OnceCell::new(), bytes, encode, decode }
    }

    /// It then stays in memory until it is [unloaded](Self::unload).
    pub(crate) fn get(&self) -> &T {
        self.loaded.get_or_init(|| {
            let value = (self.decode)(&self.block.read());
            self.block.account().note_loaded(self.bytes);
            value
        })
    }

    pub(crate) fn unload(&mut self) {
        if self.loaded.take().is_some() {
            self.block.account().note_absent(self.bytes);
        }
    }

    /// Looks at it without keeping it in memory.
    pub(crate) fn peek<R>(&self, look: impl FnOnce(&T) -> R) -> R {
        match self.loaded.get() {
            Some(value) => look(value),
            None => look(&(self.decode)(&self.block.read())),
        }
    }

    /// Changes it without keeping it in memory. It must stay about as large.
    pub(crate) fn modify(&mut self, change: impl FnOnce(&mut T)) {
        self.unload();
        let old = self.block.read();
        let mut value = (self.decode)(&old);
        change(&mut value);
        let new = (self.encode)(&value);
        if new != old {
            self.block = Block::write(self.block.account(), &new);
        }
    }

    pub(crate) fn into_inner(mut self) -> T {
        self.get();
        let value = self.loaded.take().expect("it has been loaded");
        self.bytes = 0;
        value
    }
}

impl<T> Drop for Stored<T> {
    fn drop(&mut self) {
        if self.loaded.get().is_none() {
            self.block.account().forget_absent(self.bytes);
        }
    }
}
