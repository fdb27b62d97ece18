//! Finds the loop into which a model can fall, where it writes the same text over and over.

const MIN_LOOP_BYTES: usize = 500;
const MIN_ROUNDS: usize = 6;
const MAX_PERIOD: usize = 2_000;

/// If `text` ends in a loop, the part up to the end of its first round.
pub fn before_loop(text: &str) -> Option<&str> {
    let bytes = text.as_bytes();
    (1..=MAX_PERIOD.min(bytes.len() / MIN_ROUNDS)).find_map(|period| {
        let pairs = bytes.iter().rev().zip(bytes.iter().rev().skip(period));
        let repeated = pairs.take_while(|(later, earlier)| later == earlier).count();
        let is_loop = repeated >= MIN_LOOP_BYTES.max(period * (MIN_ROUNDS - 1));
        is_loop.then(|| crate::base::text::head(text, bytes.len() - repeated))
    })
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_loop_is_cut_after_its_first_round_wherever_it_stopped() {
        let text = format!("Well: {}I wi", "I will try—again. ".repeat(50));
        assert_eq!(before_loop(&text), Some("Well: I will try—again."));
    }

    #[test]
    fn similar_lines_and_short_runs_are_no_loop() {
        let table: String = (0..500).map(|row| format!("| row {row} | the same |\n")).collect();
        assert_eq!(before_loop(&table), None);
        assert_eq!(before_loop(&"-".repeat(120)), None);
    }
}
