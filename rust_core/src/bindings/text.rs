use std::sync::atomic::{AtomicBool, Ordering::Relaxed};
use std::sync::{Mutex, mpsc};
use std::thread;
use std::time::Duration;

use numpy::{PyReadonlyArray1, PyReadwriteArray2};
use pyo3::exceptions::PyValueError;
use pyo3::prelude::*;
use pyo3::pybacked::{PyBackedBytes, PyBackedStr};
use pyo3::types::{PyList, PyString};

use super::arrays::{input, output};
use super::checks::{self, backstop, require};
use crate::text::overlap::{self, Plan};
use crate::text::tokenize::Tokenizer;

/// Fewer bytes than this take milliseconds at worst, so nobody need watch for Ctrl-C.
const BRIEF: usize = 1 << 14;

/// A string's bytes, which stay valid without the GIL.
enum Text {
    Valid(PyBackedStr),
    WithSurrogates(PyBackedBytes),
}

impl Text {
    fn all(list: &Bound<PyList>) -> PyResult<Vec<Self>> {
        let mut texts = Vec::with_capacity(list.len());
        for item in list {
            if texts.len() % 1024 == 0 {
                list.py().check_signals()?;
            }
            let item = item.cast_into::<PyString>()?;
            texts.push(match item.extract() {
                Ok(text) => Self::Valid(text),
                Err(_) => {
                    let bytes = item.call_method1("encode", ("utf-8", "surrogatepass"))?;
                    Self::WithSurrogates(bytes.extract()?)
                }
            });
        }
        Ok(texts)
    }

    fn bytes(&self) -> &[u8] {
        match self {
            Self::Valid(text) => text.as_bytes(),
            Self::WithSurrogates(bytes) => bytes,
        }
    }
}

/// Runs `work` on another thread, while this one, which alone gets Python's signals, watches.
fn interruptible(mut work: impl FnMut(&AtomicBool) + Send) -> PyResult<()> {
    let stop = AtomicBool::new(false);
    let work = Mutex::new(|| work(&stop));
    let run = || work.lock().into_iter().for_each(|mut work| work());
    let (alive, ended) = mpsc::channel::<()>();
    thread::scope(|scope| {
        let started = thread::Builder::new().spawn_scoped(scope, || {
            let _alive = alive;
            run();
        });
        if started.is_err() {
            run();
        }
        while ended.recv_timeout(Duration::from_millis(50)) == Err(mpsc::RecvTimeoutError::Timeout)
        {
            Python::attach(|py| py.check_signals()).inspect_err(|_| stop.store(true, Relaxed))?;
        }
        Ok(())
    })
}

/// The fields of `Plan` in their order, with the tokenizer by name.
type PlanFields = (String, bool, Vec<usize>, bool, bool, Option<usize>);

fn checked_plan((name, stem, orders, pooled, lcs, union_limit): PlanFields) -> PyResult<Plan> {
    let unknown = || PyValueError::new_err(format!("plan has the unknown tokenizer {name:?}"));
    let tokenizer = Tokenizer::named(&name).ok_or_else(unknown)?;
    require!(
        orders.is_sorted() && !orders.contains(&0),
        "plan has the orders {orders:?}, which must ascend from 1 or more"
    );
    Ok(Plan {
        tokenizer,
        stem,
        orders,
        pooled,
        lcs,
        union_limit,
    })
}

#[pyfunction]
fn count_overlaps(
    texts: &Bound<PyList>,
    references: &Bound<PyList>,
    firsts: PyReadonlyArray1<i64>,
    plan: PlanFields,
    mut out: PyReadwriteArray2<i64>,
    threads: usize,
) -> PyResult<()> {
    backstop(|| {
        let plan = checked_plan(plan)?;
        // Reading the texts can run Python code, so no array is borrowed until that is over.
        let held = [Text::all(texts)?, Text::all(references)?];
        let (py, firsts, rows) = (texts.py(), input(&firsts)?, held[1].len());
        checks::offsets("firsts", firsts, held[0].len(), rows)?;
        let covers = firsts.first() == Some(&0) && firsts.last() == Some(&(rows as i64));
        require!(covers, "firsts must run from 0 to {rows}");
        checks::shape("out", &out, [rows, plan.width()])?;
        let out = output(&mut out)?;
        py.detach(|| {
            let [texts, references] = held
                .each_ref()
                .map(|h| Vec::from_iter(h.iter().map(Text::bytes)));
            let mut work = |stop: &AtomicBool| {
                overlap::count(&texts, &references, firsts, &plan, out, threads, stop);
            };
            let bytes: usize = texts.iter().chain(&references).map(|t| t.len()).sum();
            if bytes < BRIEF {
                work(&AtomicBool::new(false));
                return Ok(());
            }
            interruptible(work)
        })
    })
}

pub fn register(module: &Bound<PyModule>) -> PyResult<()> {
    module.add_function(wrap_pyfunction!(count_overlaps, module)?)
}
