//! Tells Markdown code from prose, since markup in code is only quoted.

/// Follows Markdown code spans and fences, a character at a time.
#[derive(Default)]
pub struct CodeTracker {
    /// The run that the latest character belongs to, if any.
    run: Option<Run>,
    /// The run that opened the span or fence which is open now.
    opened_by: Option<Run>,
}

/// Backticks or tildes in a row.
#[derive(Clone, Copy)]
struct Run {
    mark: char,
    length: usize,
}

impl CodeTracker {
    /// Takes the next character, and returns whether it is in code.
    pub fn advance(&mut self, c: char) -> bool {
        if let Some(run) = &mut self.run
            && run.mark == c
        {
            run.length += 1;
        } else {
            self.end_run();
            if matches!(c, '`' | '~') {
                self.run = Some(Run { mark: c, length: 1 });
            }
        }
        // A span ends with its line, so that a stray backtick does not hide every later call.
        if c == '\n' && self.opened_by.is_some_and(|open| !open.is_fence()) {
            self.opened_by = None;
        }
        self.opened_by.is_some()
    }

    /// Takes a whole piece at once if no mark of code or of markup is in it. Returns whether it did.
    pub fn skip_if_plain(&mut self, text: &str) -> bool {
        let is_mark = |byte| matches!(byte, b'`' | b'~' | b'\n' | b'<' | b'[');
        let is_plain = !text.is_empty() && !text.bytes().any(is_mark);
        if is_plain {
            self.end_run();
        }
        is_plain
    }

    fn end_run(&mut self) {
        let Some(run) = self.run.take() else { return };
        match self.opened_by {
            None if run.mark == '`' || run.is_fence() => self.opened_by = Some(run),
            Some(open) if run.mark == open.mark && run.length >= open.length => {
                self.opened_by = None
            }
            _ => {}
        }
    }
}

impl Run {
    fn is_fence(self) -> bool {
        self.length >= 3
    }
}
