//! Sizes as a user gives them.

/// Bytes, with K, M, G or T for powers of 1,024.
pub fn size_bytes(text: &str) -> Result<usize, &'static str> {
    let upper = text.to_ascii_uppercase();
    let digits = upper.trim_end_matches(|c: char| c.is_ascii_alphabetic());
    let shift = match &upper[digits.len()..] {
        "" | "B" => Some(0),
        "K" | "KB" | "KIB" => Some(10),
        "M" | "MB" | "MIB" => Some(20),
        "G" | "GB" | "GIB" => Some(30),
        "T" | "TB" | "TIB" => Some(40),
        _ => None,
    };
    let bytes = shift.zip(digits.trim().parse::<f64>().ok()).map(|(shift, count)| count * (1_u64 << shift) as f64);
    let is_sane = |bytes: &f64| (1.0..=isize::MAX as f64).contains(bytes);
    bytes.filter(is_sane).map(|bytes| bytes as usize).ok_or("expected a size, such as 256M or 1.5G")
}

#[cfg(test)]
mod tests {
    use super::size_bytes as size;

    #[test]
    fn sizes_count_in_powers_of_1024() {
        assert_eq!(["4096", "256M", "64mb", "1.5 GiB"].map(size), [4096, 256 << 20, 64 << 20, 3 << 29].map(Ok));
        for text in ["", "0", "-1M", "M", "12X", "1e30", "nan"] {
            assert!(size(text).is_err(), "{text}");
        }
    }
}
