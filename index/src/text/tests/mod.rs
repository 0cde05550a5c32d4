#[cfg(feature = "search")]
mod differential;
mod policies;
#[cfg(feature = "search")]
mod samples;
#[cfg(feature = "search")]
mod sections;
