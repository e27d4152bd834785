//! One gzip member or zstd frame, written a piece at a time.

use std::io::{self, Write};

use flate2::write::GzEncoder;

use crate::Result;
use crate::format::Compression;

/// A low level, since the default would hold up the run that feeds it.
const GZIP_LEVEL: u32 = 3;

pub(super) enum Compressor {
    Gzip(Box<GzEncoder<Vec<u8>>>),
    #[cfg(feature = "zstd")]
    Zstd(zstd::Encoder<'static, Vec<u8>>),
}

impl Compressor {
    pub(super) fn new(compression: Compression) -> Result<Self> {
        match compression {
            Compression::Gzip => {
                Ok(Self::Gzip(Box::new(GzEncoder::new(Vec::new(), flate2::Compression::new(GZIP_LEVEL)))))
            }
            #[cfg(feature = "zstd")]
            Compression::Zstd => zstd::Encoder::new(Vec::new(), zstd::DEFAULT_COMPRESSION_LEVEL)
                .map(Self::Zstd)
                .map_err(|cause| crate::Error::io("start zstd", cause)),
            #[cfg(not(feature = "zstd"))]
            Compression::Zstd => Err(crate::format::missing_feature("zstd")),
        }
    }

    /// Takes in some bytes, and gives what is ready of the output.
    pub(super) fn compress(&mut self, bytes: &[u8]) -> io::Result<Vec<u8>> {
        match self {
            Self::Gzip(encoder) => {
                encoder.write_all(bytes)?;
                Ok(std::mem::take(encoder.get_mut()))
            }
            #[cfg(feature = "zstd")]
            Self::Zstd(encoder) => {
                encoder.write_all(bytes)?;
                Ok(std::mem::take(encoder.get_mut()))
            }
        }
    }

    pub(super) fn finish(self) -> io::Result<Vec<u8>> {
        match self {
            Self::Gzip(encoder) => encoder.finish(),
            #[cfg(feature = "zstd")]
            Self::Zstd(encoder) => encoder.finish(),
        }
    }
}
