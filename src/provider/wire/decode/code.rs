//! Tells Markdown code from prose, since markup in code is only quoted.

/// Follows Markdown code spans and fences, a character at a time.
#[derive(Default)]
pub struct Code {
    /// The latest mark, and how often it has come in a row.
    run: Option<(char, usize)>,
    opened_by: Option<(char, usize)>,
}

impl Code {
    /// Whether `c` is in code.
    pub fn advance(&mut self, c: char) -> bool {
        match &mut self.run {
            Some((mark, length)) if *mark == c => *length += 1,
            run => {
                let ended = std::mem::replace(run, matches!(c, '`' | '~').then_some((c, 1)));
                match (ended, self.opened_by) {
                    (Some(('`', _) | ('~', 3..)), None) => self.opened_by = ended,
                    (Some(run), Some(open)) if run.0 == open.0 && run.1 >= open.1 => {
                        self.opened_by = None
                    }
                    _ => {}
                }
            }
        }
        // A stray backtick should not hide every later call.
        self.opened_by.take_if(|(_, length)| c == '\n' && *length < 3);
        self.opened_by.is_some()
    }
}
