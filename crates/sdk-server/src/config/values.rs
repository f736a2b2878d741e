//! Flag values in the forms that Go programs take.

use std::time::Duration;

use outrigger_gameserver::ZeroCapacity;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Gates {
    pub counts_and_lists: bool,
    pub player_tracking: bool,
    pub sidecar_containers: bool,
}

pub fn boolean(text: &str) -> Result<bool, &'static str> {
    match text {
        "1" | "t" | "T" | "true" | "True" | "TRUE" => Ok(true),
        "0" | "f" | "F" | "false" | "False" | "FALSE" => Ok(false),
        _ => Err("expected true or false"),
    }
}

pub fn gates(text: &str) -> Result<Gates, String> {
    let mut gates =
        Gates { counts_and_lists: true, player_tracking: false, sidecar_containers: true };
    for (name, value) in form_urlencoded::parse(text.as_bytes()) {
        let gate = match name.trim() {
            "CountsAndLists" => &mut gates.counts_and_lists,
            "PlayerTracking" => &mut gates.player_tracking,
            "SidecarContainers" => &mut gates.sidecar_containers,
            _ => continue,
        };
        *gate = boolean(value.trim())
            .map_err(|cause| format!("{cause} for the gate {name}, and '&' between gates"))?;
    }
    Ok(gates)
}

pub fn zero_capacity(text: &str) -> Result<ZeroCapacity, &'static str> {
    match text {
        "unlimited" => Ok(ZeroCapacity::Unlimited),
        "empty" => Ok(ZeroCapacity::Empty),
        _ => Err("expected unlimited or empty"),
    }
}

pub fn pair(text: &str) -> Result<(String, String), &'static str> {
    let pair = text.split_once('=').filter(|(key, _)| !key.is_empty());
    pair.map(|(key, value)| (key.into(), value.into())).ok_or("expected a name, '=' and a value")
}

pub fn amount(text: &str) -> Result<(String, i64), &'static str> {
    let (name, number) = pair(text)?;
    let number = number.parse().ok().filter(|number| *number >= 0);
    Ok((name, number.ok_or("expected a whole number, 0 or more, after '='")?))
}

pub fn step(text: &str) -> Result<(String, i64), &'static str> {
    if text.contains('=') { amount(text) } else { amount(&format!("{text}=1")) }
}

pub fn duration(text: &str) -> Result<Duration, &'static str> {
    sum_of_parts(text).ok_or("expected a duration such as 500ms, 1.5s or 1m30s")
}

fn sum_of_parts(text: &str) -> Option<Duration> {
    let is_numeric = |symbol: char| symbol.is_ascii_digit() || symbol == '.';
    let mut rest = if text == "0" { "0s" } else { text.strip_prefix('+').unwrap_or(text) };
    let mut nanoseconds = 0.0;
    loop {
        let (number, tail) = rest.split_at(rest.find(|symbol| !is_numeric(symbol))?);
        let (unit, tail) = tail.split_at(tail.find(is_numeric).unwrap_or(tail.len()));
        let scale = match unit {
            "ns" => 1.0,
            "us" | "\u{b5}s" | "\u{3bc}s" => 1e3,
            "ms" => 1e6,
            "s" => 1e9,
            "m" => 60e9,
            "h" => 3600e9,
            _ => return None,
        };
        nanoseconds += number.parse::<f64>().ok()? * scale;
        if tail.is_empty() {
            let fits = nanoseconds < i64::MAX as f64;
            return fits.then(|| Duration::from_nanos(nanoseconds.round() as u64));
        }
        rest = tail;
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn durations_take_gos_forms() {
        for (text, micros) in
            [("0", 0), ("500ms", 500_000), ("1.5s", 1_500_000), ("1m0.1s", 60_100_000), ("7µs", 7)]
        {
            assert_eq!(duration(text), Ok(Duration::from_micros(micros)), "{text}");
        }
        for text in ["", "5", "ms", "-1s", "1 s", "1d", "1s2", "1..2s", "9999999999h"] {
            assert!(duration(text).is_err(), "{text}");
        }
    }

    #[test]
    fn unknown_gates_are_ignored_and_bad_values_named() {
        let parsed = gates("Future=maybe&PlayerTracking=T&SidecarContainers=0&").unwrap();
        let expected =
            Gates { counts_and_lists: true, player_tracking: true, sidecar_containers: false };
        assert_eq!(parsed, expected);
        assert!(
            gates("PlayerTracking=true,CountsAndLists=true")
                .unwrap_err()
                .contains("PlayerTracking")
        );
    }
}
