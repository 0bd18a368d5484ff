//! What loading a file has to tell the operator: problems, which stop the start, and notes, which don't.

use std::fmt;
use std::path::{Path, PathBuf};

use foldhash::HashSet;

/// One problem or note. It prints as `file:line: message`.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Finding {
    /// `None` for a command-line flag.
    pub file: Option<PathBuf>,
    pub line: Option<usize>,
    pub message: String,
}

impl fmt::Display for Finding {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match (&self.file, self.line) {
            (Some(file), Some(line)) => write!(f, "{}:{line}: {}", file.display(), self.message),
            (Some(file), None) => write!(f, "{}: {}", file.display(), self.message),
            (None, _) => f.write_str(&self.message),
        }
    }
}

/// Why a file would not run. It prints one problem per line.
#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
#[error("{}", .problems.iter().map(Finding::to_string).collect::<Vec<_>>().join("\n"))]
pub struct Problems {
    /// All of them, in the file's order.
    pub problems: Vec<Finding>,
    /// A note may explain a problem, as when a missing file leaves a placeholder without a value.
    pub notes: Vec<Finding>,
}

impl Problems {
    pub(super) fn one(file: Option<&Path>, line: Option<usize>, message: String) -> Self {
        Self { problems: vec![Finding { file: file.map(Path::to_owned), line, message }], notes: Vec::new() }
    }
}

/// Where in the file a value stands, and under which name.
#[derive(Clone, Debug, Default)]
pub(super) struct Origin {
    pub offset: usize,
    pub name: String,
}

impl Origin {
    pub fn new(offset: usize, name: &str) -> Self {
        Self { offset, name: name.escape_debug().to_string() }
    }
}

/// Collects the findings of one file.
pub(super) struct Findings<'a> {
    file: &'a Path,
    line_ends: Vec<usize>,
    problem_offsets: HashSet<usize>,
    problems: Vec<Finding>,
    notes: Vec<Finding>,
}

impl<'a> Findings<'a> {
    pub fn new(file: &'a Path, text: &str) -> Self {
        let line_ends = text.match_indices('\n').map(|(offset, _)| offset).collect();
        Self { file, line_ends, problem_offsets: HashSet::default(), problems: Vec::new(), notes: Vec::new() }
    }

    pub fn line(&self, offset: usize) -> usize {
        self.line_ends.partition_point(|&end| end < offset) + 1
    }

    pub fn problem(&mut self, origin: &Origin, message: impl fmt::Display) {
        self.problem_offsets.insert(origin.offset);
        self.problems.push(self.finding(origin, message));
    }

    pub fn note(&mut self, origin: &Origin, message: impl fmt::Display) {
        self.notes.push(self.finding(origin, message));
    }

    pub fn no_effect(&mut self, origin: &Origin, reason: &str) {
        self.note(origin, format!("has no effect: {reason}"));
    }

    pub fn unsupported(&mut self, origin: &Origin, reason: &str) {
        self.problem(origin, format!("not supported: {reason}"));
    }

    /// Turns an error into a problem.
    pub fn check<T>(&mut self, origin: &Origin, result: Result<T, impl fmt::Display>) -> Option<T> {
        result.map_err(|message| self.problem(origin, message)).ok()
    }

    pub fn unknown<'n>(&mut self, origin: &Origin, what: &str, valid: impl IntoIterator<Item = &'n str>) {
        match nearest(&origin.name, valid) {
            Some(nearest) => self.problem(origin, format!("unknown {what}; the nearest valid name is {nearest}")),
            None => self.problem(origin, format!("unknown {what}; none belongs here")),
        }
    }

    pub fn has_problem_at(&self, origin: &Origin) -> bool {
        self.problem_offsets.contains(&origin.offset)
    }

    /// The notes, if there was no problem.
    pub fn finish(mut self) -> Result<Vec<Finding>, Problems> {
        self.problems.sort_by_key(|finding| finding.line);
        self.notes.sort_by_key(|finding| finding.line);
        if self.problems.is_empty() {
            Ok(self.notes)
        } else {
            Err(Problems { problems: self.problems, notes: self.notes })
        }
    }

    fn finding(&self, origin: &Origin, message: impl fmt::Display) -> Finding {
        let message = format!("{}: {message}", origin.name);
        Finding { file: Some(self.file.to_owned()), line: Some(self.line(origin.offset)), message }
    }
}

/// The name that takes the fewest edits per letter to reach.
pub(super) fn nearest<'n>(word: &str, valid: impl IntoIterator<Item = &'n str>) -> Option<&'n str> {
    const COMPARED_CHARS_MAX: usize = 64;
    let word = word.chars().take(COMPARED_CHARS_MAX).collect::<String>().to_lowercase();
    let distance = |name: &str| strsim::osa_distance(&word, &name.to_lowercase()) * 1000 / name.len().max(word.len());
    valid.into_iter().min_by_key(|name| distance(name))
}
