//! Tick files to records, and rows to text.
