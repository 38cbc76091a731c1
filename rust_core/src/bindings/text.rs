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

#[pyfunction]
fn count_overlaps(
    texts: &Bound<PyList>,
    references: &Bound<PyList>,
    firsts: PyReadonlyArray1<i64>,
    plan: (String, bool, Vec<usize>, bool, bool, Option<usize>),
    mut out: PyReadwriteArray2<i64>,
    threads: usize,
) -> PyResult<()> {
    let (tokenizer, stem, orders, pooled, lcs, union_limit) = plan;
    let tokenizer =
        Tokenizer::named(&tokenizer).ok_or(PyValueError::new_err("no such tokenizer"))?;
    let plan = Plan {
        tokenizer,
        stem,
        orders,
        pooled,
        lcs,
        union_limit,
    };
    // Reading the texts can run Python code, so no array is borrowed until that is over.
    let held = [Text::all(texts)?, Text::all(references)?];
    let (py, firsts, out) = (texts.py(), input(&firsts)?, output(&mut out)?);
    py.detach(|| {
        let [texts, references] = held
            .each_ref()
            .map(|h| Vec::from_iter(h.iter().map(Text::bytes)));
        let mut work = |stop: &AtomicBool| {
            overlap::count(&texts, &references, firsts, &plan, out, threads, stop);
        };
        if texts
            .iter()
            .chain(&references)
            .map(|text| text.len())
            .sum::<usize>()
            < BRIEF
        {
            work(&AtomicBool::new(false));
            return Ok(());
        }
        interruptible(work)
    })
}

pub fn register(module: &Bound<PyModule>) -> PyResult<()> {
    module.add_function(wrap_pyfunction!(count_overlaps, module)?)
}
