//! Which entries an expression of `find` may select. A test that is not known here holds for all.

use std::path::Path;

use super::glob;

#[derive(Clone)]
pub struct Filter {
    /// The starting point as it was written, which `-path` sees.
    start: String,
    /// An entry is selected if it passes all the tests of one alternative.
    alternatives: Vec<Vec<Test>>,
    max_depth: usize,
    min_depth: usize,
    /// A selected folder goes with all that it holds.
    pub takes_folders: bool,
}

#[derive(Clone)]
struct Test {
    name: String,
    value: String,
    is_negated: bool,
}

impl Filter {
    pub fn parse(start: &str, expression: &[String]) -> Self {
        let mut filter = Self {
            start: start.to_owned(),
            alternatives: Vec::new(),
            max_depth: usize::MAX,
            min_depth: 0,
            takes_folders: false,
        };
        let mut tests = Vec::new();
        let mut words = expression.iter().map(String::as_str);
        let mut is_negated = false;
        while let Some(word) = words.next() {
            let mut value = || words.next().unwrap_or_default();
            match word {
                "!" | "-not" => {
                    is_negated = true;
                    continue;
                }
                "(" if is_negated => drop(words.find(|word| *word == ")")),
                "-o" | "-or" => filter.alternatives.push(std::mem::take(&mut tests)),
                "-maxdepth" => filter.max_depth = value().parse().unwrap_or(usize::MAX),
                "-mindepth" => filter.min_depth = value().parse().unwrap_or(0),
                "-name" | "-iname" | "-path" | "-type" => {
                    tests.push(Test { name: word.into(), value: value().into(), is_negated });
                }
                "-empty" | "-prune" => {
                    tests.push(Test { name: word.into(), value: String::new(), is_negated });
                }
                "-exec" | "-execdir" => {
                    tests.retain(|test| test.name != "-prune");
                    words.find(|word| matches!(*word, ";" | "+"));
                }
                _ => {}
            }
            is_negated = false;
        }
        // An alternative that only prunes is there to leave its entries out.
        filter.alternatives.retain(|tests| tests.iter().all(|test| test.name != "-prune"));
        filter.alternatives.push(tests);
        filter
    }

    /// `within` leads from the starting point to the entry.
    pub fn selects(&self, within: &Path, is_folder: bool) -> bool {
        let depth = within.iter().count();
        let path = Path::new(&self.start).join(within);
        let passes = |test: &Test| test.may_pass(&path, is_folder);
        (self.min_depth..=self.max_depth).contains(&depth)
            && (self.takes_folders || !is_folder)
            && self.alternatives.iter().any(|tests| tests.iter().all(passes))
    }
}

impl Test {
    fn may_pass(&self, path: &Path, is_folder: bool) -> bool {
        // Such a pattern is widened to match more, which a negation would turn into less.
        if self.is_negated && self.value.contains(['?', '[']) {
            return true;
        }
        let pattern = glob::widen(&self.value);
        let name = path.file_name().unwrap_or_default().to_string_lossy();
        let holds = match self.name.as_str() {
            "-name" => glob::fits(&pattern, &name),
            "-iname" => glob::fits(&pattern.to_lowercase(), &name.to_lowercase()),
            "-path" => glob::fits(&pattern, &path.to_string_lossy()),
            "-type" => self.value.contains(if is_folder { 'd' } else { 'f' }),
            // Nothing is lost with an empty entry, so only the others matter.
            "-empty" => false,
            _ => true,
        };
        holds != self.is_negated
    }
}
