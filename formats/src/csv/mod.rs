//! CSV, as programs, people and spreadsheets save it. Columns bind to fields, and an empty cell is null.
//!
//! Runs of plain rows are read in bulk, and others one by one. A record that fails gets a second look, in `recover`: as another
//! encoding, or after a look at the rows to come.

mod asides;
mod bind;
mod bulk;
mod cells;
mod grid;
mod header;
mod infer;
pub(crate) mod layout;
mod rows;
pub(crate) mod split;

use std::sync::Arc;

pub(crate) use self::infer::schemas;

use self::asides::Aside;
use self::header::Header;
use self::layout::Layout;
use self::rows::Rows;
use self::split::{Record, Splitter};
use crate::catalog::{Catalog, ReadOptions};
use crate::chunk::Chunk;
use crate::error::{Fault, quote};
use crate::format::Probe;
use crate::reader::Decoder;
use crate::source::Window;
use crate::text::charset::Charset;
use crate::text::numbers;
use crate::text::survey::{Sight, Survey};

pub(crate) const NAME: &str = "CSV";
const CLOSING_ROWS_MAX: usize = 100;

/// Reads the header, or looks at the first row, with which the source starts.
fn header(probe: &mut Probe, layout: &Layout) -> Result<Header, Fault> {
    let mut splitter = Splitter::new(layout.separator);
    let header = probe.source.scan_until(|window| {
        let mut after = *window;
        let header = splitter.next(&mut after)?.map(|record| Header::new(record, layout.has_header, &probe.options));
        if layout.has_header {
            *window = after;
        }
        Ok(header)
    })?;
    Ok(header.expect("the layout starts at a record"))
}

/// What the rows to come must tell, before the one at hand can be read.
#[derive(Clone)]
enum Question {
    /// Over a number in this column.
    DecimalMark(numbers::Doubt, usize),
    Time,
    /// Whether any data follows this row. The number is of the rows that were seen.
    IsClosing(Aside, usize),
}

#[derive(Clone)]
pub(crate) struct Csv {
    splitter: Splitter,
    rows: Rows,
    charset: Charset,
    /// Its reads may wait, so it is looked ahead in only where the other choice is an error.
    is_live: bool,
    /// With the fault that stands if there is no answer.
    question: Option<(Question, Fault)>,
    survey: Survey,
    /// The rows before this line are known not to be closing notes.
    data_line: u64,
    is_fork: bool,
}

impl Csv {
    pub fn new(probe: &mut Probe, layout: &Layout, catalog: &Arc<Catalog>) -> Result<Self, Fault> {
        let (header, is_live) = (header(probe, layout)?, probe.is_live());
        probe.warnings.extend(layout.warning());
        Ok(Self {
            splitter: Splitter::new(layout.separator),
            rows: Rows::new(header, (layout.separator, is_live), catalog, &probe.options, &mut probe.warnings)?,
            charset: Charset::new(probe.options.text.encoding.is_some()),
            is_live,
            question: None,
            survey: Survey::default(),
            data_line: 0,
            is_fork: false,
        })
    }

    /// On a fault, it also gives the window as it was before the record.
    #[inline(never)]
    fn add_rows<'w>(&mut self, window: &mut Window<'w>, chunk: &mut Chunk) -> Result<(), (Fault, Option<Window<'w>>)> {
        let mut rest = *window;
        let result = loop {
            if chunk.is_full() {
                break Ok(());
            }
            if self.rows.add_bulk(&mut rest, chunk) {
                continue;
            }
            let before = rest;
            match self.splitter.next(&mut rest) {
                Ok(Some(record)) => {
                    if let Err(fault) = self.rows.add(record, chunk) {
                        break Err((fault, Some(before)));
                    }
                }
                Ok(None) => break Ok(()),
                Err(fault) => break Err((fault, None)),
            }
        };
        *window = rest;
        chunk.warnings.append(&mut self.rows.cells.warnings);
        result
    }

    /// Takes a second look at the record between `before` and `window`.
    #[cold]
    fn recover<'w>(
        &mut self,
        mut fault: Fault,
        before: Window<'w>,
        window: &mut Window<'w>,
        chunk: &mut Chunk,
    ) -> Result<(), Fault> {
        let mut question = self.take_question(before.line);
        if question.is_none()
            && let Some(recoded) = self.charset.recode(&before.bytes()[..before.len() - window.len()])
        {
            let Err((again, _)) = self.add_rows(&mut Window::whole(&recoded, before.line), chunk) else {
                self.charset.note_recoded(before.line, &mut chunk.warnings);
                return Ok(());
            };
            (fault, question) = (again, self.take_question(before.line));
        }
        let Some(question) = question else { return Err(fault) };
        (*window, self.question) = (before, Some((question, fault)));
        Ok(())
    }

    fn take_question(&mut self, line: u64) -> Option<Question> {
        let closing = self.rows.closing.take().filter(|&aside| aside == Aside::Totals || line >= self.data_line);
        let doubt = self.rows.cells.doubt.take().map(|(doubt, column)| Question::DecimalMark(doubt, column));
        let time = || self.rows.times.is_in_doubt().then_some(Question::Time);
        closing.map(|aside| Question::IsClosing(aside, 0)).or(doubt).or_else(time)
    }

    /// `false` means that the answer must wait for more bytes.
    #[cold]
    fn answer(&mut self, window: &mut Window<'_>, chunk: &mut Chunk) -> Result<bool, Fault> {
        let Some((mut question, fault)) = self.question.take() else { return Ok(true) };
        let numeric = self.rows.numeric_columns();
        let Self { splitter, rows, is_live, data_line, .. } = self;
        let is_done = self.survey.run(window, |ahead| match splitter.next(ahead) {
            Ok(Some(record)) if observe(&mut question, record, rows, &numeric, *is_live) => {
                *data_line = if matches!(question, Question::IsClosing(..)) { record.line } else { *data_line };
                Sight::Enough
            }
            Ok(None) => Sight::Nothing,
            _ => Sight::More,
        });
        match question {
            _ if !is_done => self.question = Some((question, fault)),
            Question::DecimalMark(..) if rows.cells.numbers.mark.is_some() => {}
            Question::DecimalMark(doubt, column) => {
                let (place, name) = (window.line, quote(&rows.header.names[column]));
                let concluded = rows.cells.numbers.conclude(&doubt, &mut chunk.warnings);
                concluded.map_err(|cause| Fault::line(place, format!("column {name}: {cause}")))?;
            }
            Question::Time if rows.times.conclude(&mut chunk.warnings) => {}
            Question::Time => return Err(fault.unskippable()),
            Question::IsClosing(aside, _) if *data_line > window.line => rows.suspects_totals &= aside != Aside::Totals,
            Question::IsClosing(aside, _) => {
                chunk.warnings.extend(splitter.next(window)?.and_then(|record| aside.warning(record)));
            }
        }
        Ok(is_done)
    }
}

/// Whether this row, which is the one in question or comes after it, answers the question.
fn observe(question: &mut Question, record: Record<'_>, rows: &mut Rows, numeric: &[usize], is_live: bool) -> bool {
    let text =
        |column: usize| Some(column).filter(|&at| at < record.len()).and_then(|at| Some(record.text(at).ok()?.trim()));
    match question {
        Question::DecimalMark(doubt, doubted) => {
            let numbers = &mut rows.cells.numbers;
            let mut cells = numeric.iter().filter_map(|&column| Some((text(column)?, column == *doubted)));
            cells.any(|(text, is_same)| numbers.observe(doubt, text, is_same))
                || (is_live && numbers.customary(doubt).is_some())
        }
        Question::Time => {
            rows.roles.time.and_then(text).is_some_and(|time| rows.times.observe(time, rows.roles.day.and_then(text)))
        }
        Question::IsClosing(_, seen) => {
            *seen += 1;
            *seen > CLOSING_ROWS_MAX || (*seen > 1 && Aside::of(record, &rows.header, rows.roles, false).is_none())
        }
    }
}

impl Decoder for Csv {
    fn decode(&mut self, window: &mut Window<'_>, chunk: &mut Chunk) -> Result<(), Fault> {
        if self.is_fork {
            let known = self.rows.lessons();
            self.add_rows(window, chunk).map_err(|(fault, _)| fault)?;
            return if known == self.rows.lessons() { Ok(()) } else { Err(Fault::lesson()) };
        }
        while self.question.is_none() || self.answer(window, chunk)? {
            match self.add_rows(window, chunk) {
                Ok(()) => break,
                Err((fault, Some(before))) => self.recover(fault, before, window, chunk)?,
                Err((fault, None)) => return Err(fault),
            }
        }
        if window.is_last && window.len() == 0 {
            chunk.warnings.extend(self.rows.all_unused());
        }
        Ok(())
    }

    fn rebind(&mut self, catalog: &Arc<Catalog>, options: &ReadOptions) -> Result<(), Fault> {
        self.rows.rebind(catalog, options)
    }

    fn supplies(&self, ty: usize) -> bool {
        self.rows.supplies(ty)
    }

    fn fork(&self) -> Option<Box<dyn Decoder>> {
        // Reference data needs its true lines.
        self.rows.roles.time.map(|_| Box::new(Self { is_fork: true, ..self.clone() }) as _)
    }
}
