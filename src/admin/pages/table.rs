//! Filters, sorts and pages a table. Only the rows that are shown are turned into cells.

use std::borrow::Cow;

use indicatif::HumanCount;

use super::Visit;
use super::view::{Block, Cell, Control, Heading, Link, LinkKind, Table};

pub const PAGE_ROWS: usize = 100;

enum Sort<T> {
    Never,
    Number(fn(&T) -> u64),
    /// The filter looks in such columns.
    Text(fn(&T) -> Cow<'_, str>),
}

pub struct Column<T> {
    title: &'static str,
    sort: Sort<T>,
    cell: Option<fn(&T) -> Cell>,
}

impl<T> Column<T> {
    pub fn number(title: &'static str, read: fn(&T) -> u64) -> Self {
        Self { title, sort: Sort::Number(read), cell: None }
    }

    pub fn text(title: &'static str, read: fn(&T) -> Cow<'_, str>) -> Self {
        Self { title, sort: Sort::Text(read), cell: None }
    }

    pub fn unsorted(title: &'static str, cell: fn(&T) -> Cell) -> Self {
        Self { title, sort: Sort::Never, cell: Some(cell) }
    }

    pub fn shown_as(self, cell: fn(&T) -> Cell) -> Self {
        Self { cell: Some(cell), ..self }
    }

    fn key<'row>(&self, row: &'row T) -> (u64, Cow<'row, str>) {
        match self.sort {
            Sort::Never => Default::default(),
            Sort::Number(read) => (read(row), Cow::default()),
            Sort::Text(read) => (0, read(row)),
        }
    }

    fn cell(&self, row: &T) -> Cell {
        match (self.cell, &self.sort) {
            (Some(cell), _) => cell(row),
            (None, Sort::Number(read)) => Cell::of(read(row)),
            (None, _) => Cell::of(self.key(row).1),
        }
    }
}

/// A table of these rows as they stand.
pub fn plain<'row, T: 'row>(id: &'static str, columns: &[Column<T>], rows: impl IntoIterator<Item = &'row T>) -> Table {
    let heading = |column: &Column<T>| Heading {
        title: column.title,
        is_number: matches!(column.sort, Sort::Number(_)),
        ..Heading::default()
    };
    let rows = rows.into_iter().map(|row| columns.iter().map(|column| column.cell(row)).collect()).collect();
    Table { id, headings: columns.iter().map(heading).collect(), rows, ..Table::default() }
}

impl Visit {
    fn filter_field(&self) -> &'static str {
        if self.name == "queues.jsp" { "QueueFilter" } else { "filter" }
    }

    pub(super) fn filter_form(&self) -> Block {
        let input = Control::Search.named("Filter", self.filter_field(), self.text(self.filter_field()));
        Block::inline_form(LinkKind::View.to("Filter", &self.name), vec![input.hinting("Part of a name")])
    }

    /// How many rows come before the page that `field` asks for, or before the last if there are fewer.
    pub(super) fn page_start(&self, field: &str, count: usize) -> usize {
        self.text(field).parse().unwrap_or(1).clamp(1, count.div_ceil(PAGE_ROWS).max(1)) * PAGE_ROWS - PAGE_ROWS
    }

    pub(super) fn paginate(&self, table: &mut Table, field: &str, count: usize) {
        let start = self.page_start(field, count);
        let (page, last) = (start / PAGE_ROWS + 1, count.div_ceil(PAGE_ROWS));
        let link = |(text, other): (&str, usize)| -> Link {
            LinkKind::View.to(text, self.url_with(&[(field, &other.to_string())]))
        };
        let others = [("First", 1), ("Previous", page - 1), ("Next", page + 1), ("Last", last)].into_iter();
        table.pages = others.filter(|&(_, other)| other != page && (1..=last).contains(&other)).map(link).collect();
        if last > 1 {
            let [first, end, count] =
                [start + 1, start + table.rows.len(), count].map(|number| HumanCount(number as u64));
            table.summary = format!("{first} to {end} of {count}");
        }
    }

    pub(super) fn table<T>(&self, id: &'static str, columns: &[Column<T>], rows: &[T]) -> Block {
        Block::Table(self.table_of(id, columns, rows).0)
    }

    /// Also returns the rows that are shown. The first column breaks ties.
    pub(super) fn table_of<'row, T>(
        &self,
        id: &'static str,
        columns: &[Column<T>],
        rows: &'row [T],
    ) -> (Table, Vec<&'row T>) {
        let (sort_field, page_field) = (format!("{id}Sort"), format!("{id}Page"));
        let (sort, filter) = (self.text(&sort_field), self.text(self.filter_field()).to_lowercase());
        let is_descending = sort.starts_with('-');
        let sorted = sort.trim_start_matches('-').parse().ok().filter(|&index| index < columns.len()).unwrap_or(0);

        let texts = || columns.iter().filter(|column| matches!(column.sort, Sort::Text(_)));
        let is_shown = |row: &&T| filter.is_empty() || texts().any(|it| it.key(row).1.to_lowercase().contains(&filter));
        let keyed = |row| ((columns[sorted].key(row), columns[0].key(row)), row);
        let mut keyed: Vec<_> = rows.iter().filter(is_shown).map(keyed).collect();
        let (count, start) = (keyed.len(), self.page_start(&page_field, keyed.len()));
        let order = |(key, _): &(_, &T), (other, _): &(_, &T)| {
            if is_descending { Ord::cmp(other, key) } else { Ord::cmp(key, other) }
        };
        if count > PAGE_ROWS {
            keyed.select_nth_unstable_by((start + PAGE_ROWS).min(count) - 1, order);
            keyed.truncate(start + PAGE_ROWS);
            keyed.select_nth_unstable_by(start, order);
        }
        keyed[start..].sort_by(order);
        let shown: Vec<_> = keyed[start..].iter().map(|&(_, row)| row).collect();

        let mut table = plain(id, columns, shown.iter().copied());
        for (index, heading) in table.headings.iter_mut().enumerate() {
            let descends_next = if index == sorted { !is_descending } else { heading.is_number };
            let next = format!("{}{index}", if descends_next { "-" } else { "" });
            heading.href = (!matches!(columns[index].sort, Sort::Never))
                .then(|| self.url_with(&[(&sort_field, &next), (&page_field, "")]));
            heading.order = (index == sorted).then_some(if is_descending { "descending" } else { "ascending" });
        }
        self.paginate(&mut table, &page_field, count);
        (table, shown)
    }
}
